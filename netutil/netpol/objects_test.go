package netpol_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func endpointSlice(namespace, name, addr string, port int32) discoveryv1.EndpointSlice {
	return discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels{discoveryv1.LabelServiceName: "kubernetes"}},
		Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{addr}}},
		Ports:      []discoveryv1.EndpointPort{{Port: &port}},
	}
}

// objectOptions returns Options that know the cluster only from its objects.
func objectOptions() netpol.Options {
	port := corev1.ServicePort{Port: 443}
	apiServer, manual, alias := service("default", "kubernetes", "10.96.0.1", port), service("ran", "manual", "10.96.0.5", port), service("ran", "alias", "None", port)
	apiServer.Spec.Selector, manual.Spec.Selector, alias.Spec.Type = nil, nil, corev1.ServiceTypeExternalName

	opts := baseOptions()
	opts.Namespace, opts.NoAPIServer = "ops", false
	opts.Objects = netpol.Objects{
		Services: []corev1.Service{*apiServer, *manual, *alias, *service("ops", "cache", "10.96.0.6", port), *service("com", "example", "10.96.0.7", port)},
		EndpointSlices: []discoveryv1.EndpointSlice{
			endpointSlice("default", "kubernetes", "172.18.0.2", 6443),
			endpointSlice("default", "by-a-tenant", "10.9.9.9", 22),
			endpointSlice("tenant", "kubernetes", "10.9.9.9", 22),
		},
		ServiceCIDRs: []networkingv1.ServiceCIDR{{Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"10.96.0.0/12"}}}},
	}
	return opts
}

func TestObjects(t *testing.T) {
	const apiServer = "172.18.0.2/32 on TCP/6443"
	opts := objectOptions()
	opts.ClusterDomain = "k8s.test"
	for allow, want := range map[string]string{
		"":                                  apiServer,
		"kubernetes.default.svc, 10.96.0.1": apiServer,
		"cache:443":                         apiServer + " | ops/app=cache on TCP/443",
		"cache.ops.svc.k8s.test.:443":       apiServer + " | ops/app=cache on TCP/443",
		"10.96.0.7":                         apiServer + " | com/app=example on TCP/443",
		"example.com":                       apiServer + " | com/app=example on TCP/443",
		"example.com.":                      "lacks [example.com.]",
		"example":                           "lacks [example]",
		"10.96.0.99":                        "lacks [10.96.0.99]",
	} {
		require.Equal(t, want, compileSummary(t, opts, netpol.Egress{Policy: allowlistOnly(allow, "", "")}), allow)
	}
}

func TestTheErrorSaysWhyAServiceHasNoBackend(t *testing.T) {
	for allow, want := range map[string]string{
		"manual.ran.svc":              "this Service has no selector",
		"10.96.0.5:443":               "this Service has no selector",
		"alias.ran.svc.cluster.local": "this Service is of type ExternalName",
		"cache.ops.svc:8443":          "this Service does not have that port, only 443/TCP;",
		"10.96.0.6:8443":              "this Service does not have that port, only 443/TCP;",
		"kubernetes.default.svc:6443": "this Service does not have that port, only 443/TCP;",
		"dns-0.dns.ops.svc:53":        "this Service does not have that port, only 53/UDP;",
		"bare.ops.svc":                "this Service declares no TCP or UDP port",
		"cache.ops.svc.k8s.test:443":  "if k8s.test is the cluster's DNS domain",
		"example.com.:80":             "a NetworkPolicy has no names",
		"missing.ops.svc":             "a NetworkPolicy has no names",
	} {
		opts := objectOptions()
		opts.Objects.Services = append(opts.Objects.Services,
			*service("ops", "dns", "None", corev1.ServicePort{Port: 53, Protocol: corev1.ProtocolUDP}), *service("ops", "bare", "None"))
		_, err := netpol.Compile(opts, netpol.Egress{Policy: allowlistOnly(allow, "", "")})
		require.ErrorContains(t, err, allow+": "+want)
	}
}

func TestAGivenBackendReplacesTheServicesSelector(t *testing.T) {
	opts := objectOptions()
	target := netpol.Target{Namespace: "ops", Selector: labels{"app": "other"}}
	opts.Backends = []netpol.Backend{{Names: []string{"cache.ops.svc"}, Port: 443, Target: target}, {ClusterIPs: addrs("10.96.0.7"), Port: 443, Target: target}}
	policy := allowlistOnly("cache.ops.svc.cluster.local, 10.96.0.7", "", "")
	policy.Cluster.Domain = "cluster.local"
	require.Equal(t, "172.18.0.2/32 on TCP/6443 | ops/app=other on TCP/443", compileSummary(t, opts, netpol.Egress{Policy: policy}))

	for _, allow := range []string{"cache", "cache.ops", "10.96.0.6", "example.com.svc"} {
		require.Equal(t, "172.18.0.2/32 on TCP/6443 | ops/app=other on TCP/443", compileSummary(t, opts, netpol.Egress{Policy: allowlistOnly(allow, "", "")}), allow)
	}
}

func TestWaysToGiveTheAPIServer(t *testing.T) {
	clusterIP, endpoint := netip.MustParseAddrPort("10.96.0.1:443"), netip.MustParseAddrPort("172.18.0.9:443")

	opts := objectOptions()
	opts.APIServer = []netip.AddrPort{clusterIP}
	require.Equal(t, "10.96.0.1/32 on TCP/443 | 172.18.0.2/32 on TCP/6443", compileSummary(t, opts), "the EndpointSlice completes a ClusterIP")

	opts.APIServer = []netip.AddrPort{clusterIP, endpoint}
	require.Equal(t, "10.96.0.1/32 on TCP/443 | 172.18.0.9/32 on TCP/443", compileSummary(t, opts), "given endpoints replace the EndpointSlice")

	opts.APIServer, opts.APIServerRanges = nil, allowlist.MustParse("10.0.0.0/28:443, 100.100.100.0/24:443")
	require.Equal(t, "10.0.0.0/28 on TCP/443 | 100.100.100.0/24!100.100.100.200/32 on TCP/443", compileSummary(t, opts))

	opts.APIServerRanges, opts.Objects.EndpointSlices = allowlist.List{}, opts.Objects.EndpointSlices[1:]
	_, err := netpol.Compile(opts)
	require.ErrorIs(t, err, netpol.ErrNoAPIServer)
}

func TestBadObjects(t *testing.T) {
	for want, change := range map[string]func(*netpol.Options){
		`Service "/cache": it has no metadata.namespace`: func(o *netpol.Options) { o.Objects.Services[3].Namespace = "" },
		`Service "ops/cache": Target: Selector`:          func(o *netpol.Options) { o.Objects.Services[3].Spec.Selector["app"] = "a b" },
		`"10.96.0.0"`:                                    func(o *netpol.Options) { o.Objects.ServiceCIDRs[0].Spec.CIDRs[0] = "10.96.0.0" },
		`default/kubernetes: "api.test" is not`:          func(o *netpol.Options) { o.Objects.EndpointSlices[0].Endpoints[0].Addresses[0] = "api.test" },
		"each port needs a number":                       func(o *netpol.Options) { o.Objects.EndpointSlices[0].Ports[0].Port = nil },
		"10.0.0.0/28: write addresses with a port":       func(o *netpol.Options) { o.APIServerRanges = allowlist.MustParse("10.0.0.0/28") },
		"api.test:443: write addresses with a port":      func(o *netpol.Options) { o.APIServerRanges = allowlist.MustParse("api.test:443") },
		`ClusterDomain: "a b"`:                           func(o *netpol.Options) { o.ClusterDomain = "a b" },
		"MeshPorts: port 0":                              func(o *netpol.Options) { o.MeshPorts = []uint16{0} },
	} {
		opts := objectOptions()
		change(&opts)
		_, err := netpol.Compile(opts)
		require.ErrorContains(t, err, want)
	}
}

// The test against a real API server, with ExternalName Services, is in test/interop/netpol.
func TestServiceGrants(t *testing.T) {
	port := corev1.ServicePort{Port: 80}
	external, manual := service("a", "external", "10.96.0.3", port), service("a", "manual", "10.96.0.4", port)
	external.Spec.Type, manual.Spec.Selector = corev1.ServiceTypeExternalName, nil
	exposed := service("b", "exposed", "10.96.0.2", corev1.ServicePort{Port: 443, NodePort: 30443})
	exposed.Spec.ExternalIPs = []string{"10.96.0.1"}

	grants, err := netpol.ServiceGrants([]corev1.Service{
		*service("a", "web", "10.96.0.1 fd00:96::1", port, corev1.ServicePort{Port: 53, Protocol: corev1.ProtocolUDP}, corev1.ServicePort{Port: 9, Protocol: corev1.ProtocolSCTP}),
		*exposed, *external, *manual,
		*service("a", "headless", "None", port),
		*service("c", "at-a-metadata-address", "100.100.100.200", port),
	})
	require.NoError(t, err)
	require.Len(t, grants, 2)
	require.Equal(t, "10.96.0.1:53,10.96.0.1:80,[fd00:96::1]:53,[fd00:96::1]:80", grants["a"].String())
	require.Equal(t, "10.96.0.2:443", grants["b"].String())

	_, err = netpol.ServiceGrants([]corev1.Service{*service("", "web", "10.96.0.1", port)})
	require.ErrorContains(t, err, "no namespace")
}
