package netpol

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func testCiliumsSchemaAcceptsTheOutput(t *testing.T, config *rest.Config) {
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(t, yaml.Unmarshal(testenv.Conformance(t, "crds/cilium.io_ciliumnetworkpolicies.yaml"), &crd))
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{&crd}, MaxTime: time.Minute})
	require.NoError(t, err)
	policies := dynamic.NewForConfigOrDie(config).
		Resource(schema.GroupVersionResource{Group: "cilium.io", Version: "v2", Resource: "ciliumnetworkpolicies"}).Namespace("default")

	opts := options(gnbService())
	opts.Namespace, opts.MeshPorts = "default", []uint16{15008}
	compileCilium := func(t *testing.T, opts netpol.Options, egress ...netpol.Egress) *unstructured.Unstructured {
		policy, _, err := netpol.CompileCilium(opts, egress...)
		require.NoError(t, err)
		policy.SetName("")
		policy.SetGenerateName("egress-")
		return policy
	}
	create := func(policy *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return policies.Create(t.Context(), policy, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	// accept stores the policy, and checks that the server has not pruned or changed any of its rules.
	accept := func(t *testing.T, opts netpol.Options, egress ...netpol.Egress) {
		t.Helper()
		policy := compileCilium(t, opts, egress...)
		stored, err := create(policy)
		require.NoError(t, err)
		require.Equal(t, policy.Object["spec"], stored.Object["spec"])
	}
	repeat := func(n int, format string) string {
		var entries strings.Builder
		for i := range n {
			fmt.Fprintf(&entries, format+",", 1+2*i)
		}
		return entries.String()
	}

	t.Run("no rule", func(t *testing.T) {
		opts := opts
		opts.APIServer, opts.NoAPIServer, opts.NoDNS = nil, true, true
		accept(t, opts)
	})

	t.Run("every kind of rule, under every posture", func(t *testing.T) {
		for classes := range netutil.Class(64) {
			accept(t, opts, netpol.Egress{Proxy: &netutil.Proxy{URL: "proxy.test:3128", NoProxy: "*"}}, netpol.Egress{UDP: classes%3 == 0, Policy: netutil.Policy{
				Posture: netutil.Posture{Unlisted: classes, Named: netutil.Public | netutil.Private},
				Allow:   allowlist.MustParse("a.test:443, _srv.bücher.example., *.b.test:8000-8100, gnb.ran.svc:8001, 10.20.0.5-10.20.3.9:80, [fd00::/64]:443"),
				Deny:    allowlist.MustParse("::fffe:0:1, 10.20.1.0/24:80, 8.8.8.8, x.b.test"),
				NAT64:   []netip.Prefix{netip.MustParsePrefix("64:ff9b:1::/48")},
			}})
		}
	})

	t.Run("addresses in egressDeny", func(t *testing.T) {
		accept(t, opts, netpol.Egress{Policy: allowlistOnly("a.test", "10.9.0.0/16, 2600::/32, ::fffe:0:1, 8.8.8.8:400-500, link-local")})
	})

	t.Run("the names that DNS answers for", func(t *testing.T) {
		opts := opts
		opts.Namespace = ""
		accept(t, opts, netpol.Egress{Policy: allowlistOnly("a.test, *.b.test, sts.*.c.test, _srv.bücher.example., gnb.ran.svc:8001", "")})
	})

	t.Run("many ports and many names", func(t *testing.T) {
		accept(t, opts, netpol.Egress{Policy: allowlistOnly(repeat(100, "a.test:%d")+repeat(100, "10.20.0.1:%d")+repeat(4000, "n%d.test:443"), "")})
	})

	t.Run("the server does check the rules", func(t *testing.T) {
		policy := compileCilium(t, opts)
		rules := []any{map[string]any{"toFQDNs": []any{map[string]any{"matchName": "*.test"}}}}
		require.NoError(t, unstructured.SetNestedSlice(policy.Object, rules, "spec", "egress"))
		_, err := create(policy)
		require.ErrorContains(t, err, "matchName")
	})
}
