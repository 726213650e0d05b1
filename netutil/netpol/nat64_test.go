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
