package netpol

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
	"github.com/dialfence/dialfence/test/interop/apiserver"
)

func TestTheAPIServerAcceptsTheOutput(t *testing.T) {
	env := &envtest.Environment{}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "192.0.2.1") // only written to its EndpointSlice
	apiserver.Start(t, env)
	config := rest.CopyConfig(env.Config)
	var warnings strings.Builder
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	client := kubernetes.NewForConfigOrDie(config)
	for _, name := range []string{"ops", "ran"} {
		_, err := client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	policies := client.NetworkingV1().NetworkPolicies("ops")

	// accept stores np, and checks that the server neither warns nor changes its meaning.
	accept := func(t *testing.T, np *networkingv1.NetworkPolicy) {
		t.Helper()
		np.Name, np.GenerateName = "", "egress-"
		stored, err := policies.Create(t.Context(), np, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		require.NoError(t, err)
		require.Equal(t, np.Spec, stored.Spec)
		require.Empty(t, warnings.String())
	}

	t.Run("no rule", func(t *testing.T) {
		opts := options()
		opts.APIServer, opts.NoAPIServer, opts.NoDNS = nil, true, true
		accept(t, compile(t, opts))
	})

	t.Run("every posture", func(t *testing.T) {
		nat64 := strings.Fields("64:ff9b::/96 2600::/32 2001:db8:100::/40 64:ff9b:1::/48 fd00:0:0:100::/56 fd00:ec2::/64 fd12::/96")
		for classes := range netutil.Class(64) {
			accept(t, compile(t, options(), netpol.Egress{UDP: classes%3 == 0, Policy: netutil.Policy{
				Posture: netutil.Posture{Unlisted: classes},
				Allow:   allowlist.MustParse("10.20.0.5-10.20.3.9:8000-8100, [::/0]:443, 0.0.0.0/0:1"),
				// The first of these lies beside the IPv4-mapped block, which the server rejects.
				Deny:  allowlist.MustParse("::fffe:0:1, 10.20.1.0/24:8001, 8.8.8.8, 2600::/120"),
				NAT64: []netip.Prefix{netip.MustParsePrefix(nat64[int(classes)%len(nat64)])},
			}}))
		}
	})

	t.Run("a Service as the server stores it", func(t *testing.T) {
		service := gnbService()
		service.Spec.ClusterIPs = nil
		service.Spec.Ports = []corev1.ServicePort{{Name: "a", Port: 8001, TargetPort: service.Spec.Ports[0].TargetPort}, {Name: "b", Port: 9090}}
		service, err := client.CoreV1().Services("ran").Create(t.Context(), service, metav1.CreateOptions{})
		require.NoError(t, err)
		for _, entry := range []string{"gnb.ran.svc", service.Spec.ClusterIP} {
			np := compile(t, options(service), netpol.Egress{Policy: allowlistOnly(entry, "")})
			require.Len(t, np.Spec.Egress, 3)
			require.Equal(t, service.Spec.Selector, np.Spec.Egress[2].To[0].PodSelector.MatchLabels)
			require.Len(t, np.Spec.Egress[2].Ports, 2)
			accept(t, np)
		}
	})

	t.Run("the cluster's own objects", func(t *testing.T) {
		opts := netpol.Options{Name: "egress", Namespace: "ops", PodSelector: map[string]string{"app": "operator"}}
		require.EventuallyWithT(t, func(c *assert.CollectT) { // the server creates them after it starts
			services, err := client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{})
			require.NoError(c, err)
			slices, err := client.DiscoveryV1().EndpointSlices("").List(t.Context(), metav1.ListOptions{})
			require.NoError(c, err)
			cidrs, err := client.NetworkingV1().ServiceCIDRs().List(t.Context(), metav1.ListOptions{})
			require.NoError(c, err)
			require.NotEmpty(c, slices.Items)
			opts.Objects = netpol.Objects{Services: services.Items, EndpointSlices: slices.Items, ServiceCIDRs: cidrs.Items}
		}, time.Minute, 100*time.Millisecond)

		np := compile(t, opts, netpol.Egress{Policy: allowlistOnly("kubernetes.default.svc:443", "")})
		require.Len(t, np.Spec.Egress, 2)
		require.Equal(t, "192.0.2.1/32", np.Spec.Egress[1].To[0].IPBlock.CIDR)
		require.Equal(t, env.ControlPlane.APIServer.Port, np.Spec.Egress[1].Ports[0].Port.String())
		accept(t, np)
	})

	t.Run("a tenant reaches only its own Services", func(t *testing.T) { testServiceGrants(t, client) })

	t.Run("Cilium", func(t *testing.T) { testCiliumsSchemaAcceptsTheOutput(t, env.Config) })

	t.Run("the largest", func(t *testing.T) {
		var entries strings.Builder
		for i := range 9_994 { // DNS, the API server and the port take the other six
			fmt.Fprintf(&entries, "fd12:3456:789a:bcde:1234:%x:5678:9abc,", 0x1000+i)
		}
		accept(t, compile(t, options(), netpol.Egress{Policy: allowlistOnly(entries.String(), "")}))
	})

	t.Run("the server does check blocks", func(t *testing.T) {
		np := compile(t, options())
		np.Spec.Egress[1].To[0].IPBlock = &networkingv1.IPBlock{CIDR: "::/0", Except: []string{"::ffff:0:0/96"}}
		_, err := policies.Create(t.Context(), np, metav1.CreateOptions{})
		require.ErrorContains(t, err, "except")
	})
}
