package netpol_test

import (
	"fmt"
	"log"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func ExampleCompile() {
	policy := netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow:   allowlist.MustParse("gnb.ran.svc:8001, 10.20.0.0/16:8000-8100, 127.0.0.1:8001"),
		Deny:    allowlist.MustParse("10.20.9.0/24"),
	}
	np, err := netpol.Compile(netpol.Options{
		Name:         "operator-egress",
		Namespace:    "ops",
		PodSelector:  map[string]string{"app": "operator"},
		APIServer:    []netip.AddrPort{netip.MustParseAddrPort("172.18.0.2:6443")},
		ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")},
		Backends: []netpol.Backend{{
			Names:  []string{"gnb.ran.svc"},
			Port:   8001,
			Target: netpol.Target{Namespace: "ran", Selector: map[string]string{"app": "gnb"}, Port: intstr.FromString("control")},
		}},
	}, netpol.Egress{Policy: policy})
	if err != nil {
		log.Fatal(err)
	}
	manifest, err := yaml.Marshal(np)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", manifest)
	// Output:
	// apiVersion: networking.k8s.io/v1
	// kind: NetworkPolicy
	// metadata:
	//   name: operator-egress
	//   namespace: ops
	// spec:
	//   egress:
	//   - ports:
	//     - port: 53
	//       protocol: TCP
	//     - port: 53
	//       protocol: UDP
	//     to:
	//     - namespaceSelector:
	//         matchLabels:
	//           kubernetes.io/metadata.name: kube-system
	//       podSelector:
	//         matchLabels:
	//           k8s-app: kube-dns
	//   - ports:
	//     - port: 6443
	//       protocol: TCP
	//     to:
	//     - ipBlock:
	//         cidr: 172.18.0.2/32
	//   - ports:
	//     - endPort: 8100
	//       port: 8000
	//       protocol: TCP
	//     to:
	//     - ipBlock:
	//         cidr: 10.20.0.0/16
	//         except:
	//         - 10.20.9.0/24
	//   - ports:
	//     - port: control
	//       protocol: TCP
	//     to:
	//     - namespaceSelector:
	//         matchLabels:
	//           kubernetes.io/metadata.name: ran
	//       podSelector:
	//         matchLabels:
	//           app: gnb
	//   podSelector:
	//     matchLabels:
	//       app: operator
	//   policyTypes:
	//   - Egress
}

func ExampleBackendError() {
	_, err := netpol.Compile(netpol.Options{
		Name:         "operator-egress",
		PodSelector:  map[string]string{"app": "operator"},
		NoAPIServer:  true,
		ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")},
	}, netpol.Egress{Policy: netutil.Policy{Allow: allowlist.MustParse("10.96.0.7:8001")}})
	fmt.Println(err)
	// Output:
	// netpol: 10.96.0.7:8001: a NetworkPolicy never sees a Service address; give the pod selector and target port behind it
}

func ExampleCompileCilium() {
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("api.github.com:443")}
	cnp, warnings, err := netpol.CompileCilium(netpol.Options{
		Name:        "operator-egress",
		PodSelector: map[string]string{"app": "operator"},
		APIServer:   []netip.AddrPort{netip.MustParseAddrPort("172.18.0.2:6443")},
	}, netpol.Egress{Policy: policy})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cnp.GetKind(), cnp.GetName())
	for _, warning := range warnings {
		fmt.Println("warning:", warning)
	}
	// Output:
	// CiliumNetworkPolicy operator-egress
}

func ExampleServiceGrants() {
	services := []corev1.Service{{ // usually the Items of a ServiceList
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "web"},
		Spec: corev1.ServiceSpec{
			ClusterIP: "10.96.0.7",
			Selector:  map[string]string{"app": "web"},
			Ports:     []corev1.ServicePort{{Port: 80}},
		},
	}}

	grants, err := netpol.ServiceGrants(services)
	if err != nil {
		log.Fatal(err)
	}
	policy := netutil.Policy{Posture: netutil.PublicOnly(), Scopes: grants}

	web := netip.MustParseAddrPort("10.96.0.7:80")
	fmt.Println(policy.Scope("team-a").Decide("web.team-a.svc", web).Allowed)
	// An ExternalName Service of team-b that resolves to team-a's.
	fmt.Println(policy.Scope("team-b").Decide("alias.team-b.svc", web).Allowed)
	// Output:
	// true
	// false
}
