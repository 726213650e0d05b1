package allowlist_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
)

func TestBuild(t *testing.T) {
	prefixes, err := allowlist.FromPrefixes(netip.MustParsePrefix("fd00::/64"), netip.MustParsePrefix("::ffff:10.0.0.0/104"))
	require.NoError(t, err)
	pairs, err := allowlist.FromAddrPorts(netip.MustParseAddrPort("[fe80::1%eth0]:1"), netip.MustParseAddrPort("[::ffff:10.0.0.1]:80"))
	require.NoError(t, err)
	all, err := allowlist.Union(prefixes, allowlist.List{}, pairs, prefixes)
	require.NoError(t, err)
	require.Equal(t, "10.0.0.0/8,10.0.0.1:80,fd00::/64,[fe80::1]:1", all.String())
}

func TestBuildErrors(t *testing.T) {
	_, err := allowlist.FromPrefixes(netip.Prefix{})
	require.ErrorContains(t, err, "not valid")
	_, err = allowlist.FromPrefixes(netip.MustParsePrefix("10.0.0.1/8"))
	require.ErrorContains(t, err, "host bits")
	_, err = allowlist.FromAddrPorts(netip.MustParseAddrPort("10.0.0.1:0"))
	require.ErrorContains(t, err, "port")
	_, err = allowlist.FromAddrPorts(netip.AddrPortFrom(netip.Addr{}, 80))
	require.ErrorContains(t, err, "needs an address")

	_, err = allowlist.FromPrefixes(make([]netip.Prefix, allowlist.MaxEntries+1)...)
	require.ErrorContains(t, err, "1,000,000")
	_, err = allowlist.FromAddrPorts(make([]netip.AddrPort, allowlist.MaxEntries+1)...)
	require.ErrorContains(t, err, "1,000,000")
	lists := make([]allowlist.List, allowlist.MaxEntries/2+1)
	lists[0] = allowlist.MustParse("a,b")
	for i := range lists {
		lists[i] = lists[0]
	}
	_, err = allowlist.Union(lists...)
	require.ErrorContains(t, err, "1,000,000")
}
