package netpol_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func service(namespace, name, clusterIPs string, ports ...corev1.ServicePort) *corev1.Service {
	ips := strings.Fields(clusterIPs)
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{ClusterIP: ips[0], ClusterIPs: ips, Selector: labels{"app": name}, Ports: ports},
	}
}

// clusterOptions returns Options with the Backends of a small cluster.
func clusterOptions() netpol.Options {
	opts := baseOptions()
	opts.ServiceCIDRs = serviceCIDRs
	opts.Backends = slices.Concat(
		netpol.ServiceBackends(service("ran", "gnb", "10.96.0.7 fd00:96::7",
			corev1.ServicePort{Port: 8001, TargetPort: intstr.FromString("control")},
			corev1.ServicePort{Port: 9090},
			corev1.ServicePort{Port: 2152, Protocol: corev1.ProtocolUDP},
			corev1.ServicePort{Port: 38412, Protocol: corev1.ProtocolSCTP})),
		netpol.ServiceBackends(service("ran", "du", "None", corev1.ServicePort{Port: 8001, TargetPort: intstr.FromInt(1)})),
		netpol.ServiceBackends(service("42", "db", "10.96.0.8", corev1.ServicePort{Port: 8001, TargetPort: intstr.FromInt(5432)})),
		[]netpol.Backend{
			{Names: []string{"Bücher.Example."}, Port: 443, Target: netpol.Target{Endpoints: addrs("10.1.0.2 10.1.0.1 192.0.2.1 169.254.169.254")}},
			{ClusterIPs: addrs("10.96.0.9"), Port: 80, Target: netpol.Target{Port: intstr.FromInt(8080), Endpoints: addrs("10.1.0.1 10.1.0.2 169.254.169.254 64:ff9b::a9fe:a9fe")}},
		})
	return opts
}

func TestNamesAndClusterIPs(t *testing.T) {
	const gnb, du = "ran/app=gnb on TCP/control", "ran/app=du on TCP/8001"
	for _, tt := range []struct{ allow, deny, within, want string }{
		// Names.
		{"", "", "", ""},
		{"gnb.ran.svc:8001", "", "", gnb},
		{"GNB.ran.svc.cluster.local.:8001, gnb.ran:8001", "", "", gnb},
		{"gnb.ran.svc", "", "", "ran/app=gnb on TCP/9090 TCP/control"},
		{"du.ran.svc:8001", "", "", du},
		{"*.ran.svc:8001", "", "", gnb + " | " + du},
		{"*.ran.svc:8001", "du.ran.svc", "", gnb},
		{"gnb.*.svc.cluster.local:8001", "", "", gnb},
		{"du-0.*.ran.svc:8001", "", "", du},
		{"*.ran.svc:8001", "du.*.svc.cluster.local", "", gnb},
		{"sts.*.a.test, iam.*.b.test", "*.eu.a.test, *.b.test", "", "lacks [sts.*.a.test]"},
		{"gnb.ran.svc", "gnb.ran.svc:9090", "", gnb},
		{"gnb.ran:8001, cu.ran", "*.ran.svc", "", ""},
		{"gnb.ran.svc, 10.96.0.7", "private:9090", "", gnb},
		{"a.test:8001", "private", "10.96.0.7", ""},
		{"gnb.ran.svc", "10.96.0.7, fd00:96::7", "", ""},
		{"gnb.ran.svc:80, gnb.ran.svc:2152, *.core.svc, a.test, *.gnb.ran.svc", "", "", "lacks [a.test *.core.svc gnb.ran.svc:80 gnb.ran.svc:2152 *.gnb.ran.svc]"},
		{"*.a.test", "b.a.test, a.test", "", "lacks [*.a.test]"},
		{"a.test:80-81", "a.test:80", "", "lacks [a.test:80-81]"},

		// Endpoints are checked against the policy, and Deny or Metadata addresses are never opened.
		{"xn--bcher-kva.example:443", "10.1.0.2", "", "10.1.0.1/32 on TCP/443"},
		{"10.96.0.9", "10.1.0.2:8080", "", "10.1.0.1/32 on TCP/8080"},

		// Service addresses in Allow.
		{"10.96.0.7:8001", "", "", gnb},
		{"[fd00:96::7]:8001", "", "", gnb},
		{"10.96.0.0/24:8001", "10.96.0.8", "", gnb},
		{"10.96.0.7:80, 10.97.0.0/16, fd00:96::1", "", "", "lacks [10.96.0.7:80 10.97.0.0/16 fd00:96::1]"},
		{"10.96.0.99", "10.96.0.0/24", "", ""},
		{"10.0.0.0/8:8001", "", "", "10.0.0.0/8 on TCP/8001 | " + gnb + " | 42/app=db on TCP/5432"},

		// NamesWithin.
		{"a.test:80, *.b.test:443", "10.1.9.0/24", "10.1.0.0/16", "10.1.0.0/16!10.1.9.0/24 on TCP/80 TCP/443"},
		{"a.test", "", "10.1.0.0/16:80, 100.100.100.200", "10.1.0.0/16 on TCP/80"},
		{"a.test:80", "", "10.1.0.0/16:443", ""},
		{"gnb.ran.svc:8001", "", "10.0.0.0/8", gnb},
		{"gnb.ran.svc:8001", "", "10.1.0.0/16", ""},
		{"", "", "10.96.0.0/12", ""},

		// Service addresses in NamesWithin.
		{"gnb.ran.svc:8001", "", "10.96.0.0/12", gnb},
		{"*.ran.svc:8001", "", "10.96.0.0/12", gnb + " | " + du},
		{"a.test:8001", "", "10.96.0.7", gnb},
		{"a.test:8001", "10.96.0.7:8001", "10.96.0.7", ""},
		{"a.test", "10.96.0.7:9090", "10.96.0.7", gnb},
		{"a.test:8001", "", "10.96.0.99", "lacks [10.96.0.99]"},
		{"a.test:8001", "", "10.96.0.0/12", "lacks [10.96.0.0/12 a.test:8001]"},
		{"gnb.ran.svc:8001, a.test:8001", "", "10.96.0.0/12", "lacks [a.test:8001]"},
		{"gnb.ran.svc:8001, a.test:8001", "", "10.96.0.0/12, 10.1.0.0/16", "10.1.0.0/16 on TCP/8001 | " + gnb},
		{"gnb.ran.svc:8001, cu.ran.svc:8001", "", "10.96.0.0/12, 10.1.0.0/16", "lacks [cu.ran.svc:8001]"},
	} {
		require.Equal(t, tt.want, compileSummary(t, clusterOptions(), netpol.Egress{Policy: allowlistOnly(tt.allow, tt.deny, tt.within)}), "%+v", tt)
	}
}

func TestBackendsFollowProtocolsScopesAndPostures(t *testing.T) {
	require.Equal(t, "ran/app=gnb on UDP/2152", compileSummary(t, clusterOptions(), netpol.Egress{Policy: allowlistOnly("gnb.ran.svc:2152", "", ""), UDP: true}))

	scoped := allowlistOnly("", "", "")
	scoped.Scopes = map[string]allowlist.List{"ran": allowlist.MustParse("gnb.ran.svc:9090")}
	require.Equal(t, "ran/app=gnb on TCP/9090", compileSummary(t, clusterOptions(), netpol.Egress{Policy: scoped}))
	require.Equal(t, "lacks [gnb.ran.svc:9090]", compileSummary(t, baseOptions(), netpol.Egress{Policy: scoped}, netpol.Egress{Policy: scoped}))

	// The blocks of the posture are on the Service's port, so alone they would miss the pods.
	inside := netutil.Policy{Posture: netutil.Posture{Unlisted: netutil.Private}, UnlistedPorts: []uint16{8001}}
	require.Contains(t, compileSummary(t, clusterOptions(), netpol.Egress{Policy: inside}), " | 42/app=db on TCP/5432")
}

func TestANameThatAddsNothingToThePostureNeedsNoBackend(t *testing.T) {
	p := netutil.Policy{Posture: netutil.Unrestricted(), Allow: allowlist.MustParse("a.test:443")}
	require.Equal(t, "0.0.0.0/0 ::/0 on TCP", compileSummary(t, baseOptions(), netpol.Egress{Policy: p}))
	p.UnlistedPorts = []uint16{80}
	require.Equal(t, "lacks [a.test:443]", compileSummary(t, baseOptions(), netpol.Egress{Policy: p}))
	p.UnlistedPorts, p.Posture = nil, netutil.PublicOnly()
	require.Equal(t, "lacks [a.test:443]", compileSummary(t, baseOptions(), netpol.Egress{Policy: p}))
}

func TestAKnownClusterIPIsAServiceAddressWithoutTheCIDRs(t *testing.T) {
	opts := clusterOptions()
	opts.ServiceCIDRs = nil
	require.Equal(t, "lacks [10.96.0.7:80]", compileSummary(t, opts, netpol.Egress{Policy: allowlistOnly("10.96.0.7:80", "", "")}))
}

func TestServicesThatCouldLeadAnywhereHaveNoBackends(t *testing.T) {
	external := service("ran", "gnb", "None", corev1.ServicePort{Port: 80})
	external.Spec.Type = corev1.ServiceTypeExternalName
	manual := service("ran", "gnb", "10.96.0.7", corev1.ServicePort{Port: 80})
	manual.Spec.Selector = nil
	for _, s := range []*corev1.Service{external, manual, nil} {
		require.Empty(t, netpol.ServiceBackends(s))
	}
}

func TestCompileLeavesItsInputAlone(t *testing.T) {
	opts := clusterOptions()
	np, err := netpol.Compile(opts, netpol.Egress{Policy: allowlistOnly("gnb.ran.svc, bücher.example, 10.96.0.9", "10.1.0.1", "")})
	require.NoError(t, err)
	clear(np.Spec.PodSelector.MatchLabels)
	clear(np.Spec.Egress[0].To[0].PodSelector.MatchLabels)
	require.Equal(t, clusterOptions(), opts)
}

func TestABackendErrorHasEveryEntryAndShowsTwenty(t *testing.T) {
	var names string
	for i := range 30 {
		names += fmt.Sprintf("n%d.test ", i)
	}
	_, err := netpol.Compile(baseOptions(), netpol.Egress{Policy: allowlistOnly(names, "", "")})
	var missing *netpol.BackendError
	require.ErrorAs(t, err, &missing)
	require.Len(t, missing.Entries, 30)
	require.Equal(t, 20, strings.Count(err.Error(), "NamesWithin"))
	require.ErrorContains(t, err, "and 10 more")
}

func TestABackendThatEndsAtAClusterIPIsAnError(t *testing.T) {
	opts := clusterOptions()
	opts.Backends = []netpol.Backend{{Names: []string{"a.test"}, Port: 80, Target: netpol.Target{Endpoints: addrs("10.1.0.1 10.96.0.7")}}}
	_, err := netpol.Compile(opts, netpol.Egress{Policy: allowlistOnly("a.test", "", "")})
	require.ErrorContains(t, err, "Backends[0]: Target: 10.96.0.7 is a ClusterIP")
}
