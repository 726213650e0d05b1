package netpol_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func TestPublicOnlyLeavesOutTheCluster(t *testing.T) {
	policy := netutil.Policy{Posture: netutil.PublicOnly(), Cluster: netutil.Cluster{Ranges: allowlist.MustParse("2600:1f18:abc::/56, 11.0.0.0/16")}}
	np, err := netpol.Compile(baseOptions(), netpol.Egress{Policy: policy})
	require.NoError(t, err)
	firewall := newFirewall(t, np)
	for addr, want := range map[string]bool{
		"2600:1f18:abc::1": false, "11.0.0.1": false, "64:ff9b::b00:1": false, "34.118.224.1": false,
		"2600:1f18:abd::1": true, "11.1.0.1": true, "64:ff9b::b01:1": true, "34.118.240.1": true,
	} {
		require.Equal(t, want, firewall.permits(corev1.ProtocolTCP, netip.AddrPortFrom(netip.MustParseAddr(addr), 443)), addr)
	}
}

func TestClusterDomainMakesBothSpellingsOneName(t *testing.T) {
	const gnb = "ran/app=gnb on TCP/control"
	for _, tt := range []struct{ allow, deny, withDomain, without string }{
		{"gnb.ran.svc.k8s.test:8001", "", gnb, "lacks [gnb.ran.svc.k8s.test:8001]"},
		{"*.ran.svc.k8s.test:8001", "du.ran.svc", gnb, "lacks [*.ran.svc.k8s.test:8001]"},
		{"*.k8s.test:9090", "", "ran/app=gnb on TCP/9090", "lacks [*.k8s.test:9090]"},
		{"gnb.ran.svc:8001", "*.k8s.test", "", gnb},
		{"cu.ran.svc.k8s.test:8001", "*.svc", "", "lacks [cu.ran.svc.k8s.test:8001]"},
		{"gnb.ran:8001", "*.k8s.test", gnb, gnb},
	} {
		policy := allowlistOnly(tt.allow, tt.deny, "")
		require.Equal(t, tt.without, compileSummary(t, clusterOptions(), netpol.Egress{Policy: policy}), "%+v", tt)
		policy.Cluster.Domain = "k8s.test"
		require.Equal(t, tt.withDomain, compileSummary(t, clusterOptions(), netpol.Egress{Policy: policy}), "%+v", tt)
	}

	e := netpol.Egress{Policy: allowlistOnly("cu.ran.svc:8001", "", ""), Proxy: &netutil.Proxy{URL: "10.2.0.1:3128", NoProxy: ".k8s.test"}}
	require.Equal(t, "10.2.0.1/32 on TCP/3128", compileSummary(t, clusterOptions(), e))
	e.Policy.Cluster.Domain = "k8s.test"
	require.Equal(t, "lacks [cu.ran.svc:8001]", compileSummary(t, clusterOptions(), e), "NO_PROXY matches the other spelling")
}

func TestPodNamesOfAHeadlessService(t *testing.T) {
	const du = "ran/app=du on TCP/8001"
	for _, tt := range []struct{ allow, deny, want string }{
		{"du-0.du.ran.svc:8001", "", du},
		{"du-0.du.ran.svc.cluster.local.:8001, du-1.du.ran:8001", "", du},
		{"*.du.ran.svc:8001", "", du},
		{"du-0.du.ran.svc:8001", "*.du.ran.svc", ""},
		{"du-0.du.ran.svc:80, a.du-0.du.ran.svc:8001, gnb-0.gnb.ran.svc:8001", "", "lacks [a.du-0.du.ran.svc:8001 du-0.du.ran.svc:80 gnb-0.gnb.ran.svc:8001]"},
	} {
		require.Equal(t, tt.want, compileSummary(t, clusterOptions(), netpol.Egress{Policy: allowlistOnly(tt.allow, tt.deny, "")}), "%+v", tt)
	}
}

func TestMeshPortsAreOpenedOnlyInsideTheCluster(t *testing.T) {
	opts := clusterOptions()
	opts.MeshPorts = []uint16{15008}
	policy := allowlistOnly("gnb.ran.svc:9090, 10.244.1.5:80, 192.0.2.1:443", "", "")
	policy.Cluster.Ranges = allowlist.MustParse("10.244.0.0/16")
	require.Equal(t, "10.244.1.5/32 on TCP/80 TCP/15008 | 192.0.2.1/32 on TCP/443 | ran/app=gnb on TCP/9090 TCP/15008",
		compileSummary(t, opts, netpol.Egress{Policy: policy}))
}

func TestNAT64Suffix(t *testing.T) {
	permits := func(prefix, addr string) (dialer, networkPolicy bool, warnings []string) {
		egress := netpol.Egress{Policy: netutil.Policy{
			Posture: netutil.PublicOnly(),
			Deny:    allowlist.MustParse("8.8.4.4"),
			NAT64:   []netip.Prefix{netip.MustParsePrefix(prefix)},
		}}
		np, err := netpol.Compile(baseOptions(), egress)
		require.NoError(t, err)
		to := netip.AddrPortFrom(netip.MustParseAddr(addr), 443)
		return egress.Policy.Decide("", to).Allowed, newFirewall(t, np).permits(corev1.ProtocolTCP, to), netpol.Warnings(baseOptions(), egress)
	}

	dialer, networkPolicy, warnings := permits("64:ff9b:1::/48", "64:ff9b:1:abcd::a9fe:a9fe")
	require.False(t, dialer)
	require.True(t, networkPolicy, "a block cannot fix the bits after the IPv4 address")
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "64:ff9b:1::/48, the blocks include addresses with a nonzero suffix")

	dialer, networkPolicy, warnings = permits("64:ff9b:1:abcd::/96", "64:ff9b:1:abcd::a9fe:a9fe")
	require.False(t, dialer || networkPolicy, "under a /96 both agree")
	require.Empty(t, warnings)

	// Denied and Metadata addresses stay closed, whatever their suffix and reserved byte.
	for _, addr := range []string{"64:ff9b:1:808:4:400::", "64:ff9b:1:808:4:400::1", "64:ff9b:1:808:104:400::", "64:ff9b:1:a83f:81:1000::1", "64:ff9b:1:a83f:181:1000::"} {
		dialer, networkPolicy, _ = permits("64:ff9b:1::/48", addr)
		require.False(t, dialer || networkPolicy, addr)
	}
}
