package allowlist_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
)

func TestMatchHost(t *testing.T) {
	l := allowlist.MustParse(`gnb.ran.svc:8001 *.lab.example *.deep.lab.example:80 deep.lab.example:81 bücher.example
		127.0.0.1 10.20.0.0/16:8000-8100 10.20.0.7:8050 10.0.0.5-10.0.0.9 [fd00::/64]:8001`)
	for _, c := range []struct {
		host  string
		port  uint16
		entry string
	}{
		{"gnb.ran.svc", 8001, "gnb.ran.svc:8001"},
		{"GNB.ran.svc.", 8001, "gnb.ran.svc:8001"},
		{"gnb.ran.svc", 8002, ""},
		{"gnb.ran.svc", 0, ""},
		{"gnb.ran.svc..", 8001, ""},
		{"x.gnb.ran.svc", 8001, ""},
		{"gnb.ran.svc.evil.example", 8001, ""},
		{"a.b.lab.example", 1, "*.lab.example"},
		{"a.deep.lab.example", 80, "*.deep.lab.example:80"},
		{"a.deep.lab.example", 81, "*.lab.example"},
		{"deep.lab.example", 81, "deep.lab.example:81"},
		{"lab.example", 1, ""},
		{"evillab.example", 1, ""},
		{".lab.example", 1, ""},
		{"*.lab.example", 1, ""},
		{"evil.example/.lab.example", 1, ""},
		{"evil.example\x00.lab.example", 1, ""},
		{strings.Repeat("a.", 200) + "lab.example", 1, ""},
		{"BÜCHER.example", 1, "xn--bcher-kva.example"},
		{"127.0.0.1", 0, "127.0.0.1"},
		{"::ffff:127.0.0.1", 1, "127.0.0.1"},
		{"127.1", 1, ""},
		{"localhost", 1, ""},
		{"10.20.255.255", 8100, "10.20.0.0/16:8000-8100"},
		{"10.20.0.7", 8050, "10.20.0.7:8050"},
		{"10.20.0.7", 8101, ""},
		{"10.0.0.9", 1, "10.0.0.5-10.0.0.9"},
		{"10.0.0.10", 1, ""},
		{"fd00::1", 8001, "[fd00::/64]:8001"},
		{"[fd00::1]", 8001, ""},
		{"fd00::1%eth0", 8001, ""},
		{"", 1, ""},
	} {
		e, ok := l.LookupHost(c.host, c.port)
		require.Equal(t, c.entry, e.String(), c.host)
		require.Equal(t, c.entry != "", ok, c.host)
		require.Equal(t, ok, l.MatchHost(c.host, c.port), c.host)
	}
}

func TestMatchAddrNormalizes(t *testing.T) {
	v4, v6 := allowlist.MustParse("0.0.0.0/0"), allowlist.MustParse("::/0")
	mapped := netip.MustParseAddrPort("[::ffff:10.0.0.1%z]:80")
	require.True(t, v4.MatchAddr(mapped))
	require.False(t, v6.MatchAddr(mapped))
	require.True(t, v6.MatchAddr(netip.MustParseAddrPort("[fe80::1%eth0]:80")))
	require.False(t, v4.MatchAddr(netip.AddrPort{}))
	require.False(t, v6.MatchAddr(netip.AddrPort{}))
}

func TestZeroValues(t *testing.T) {
	var l allowlist.List
	require.Zero(t, l.Len())
	require.Empty(t, l.String())
	require.False(t, l.MatchHost("a", 1) || l.MatchAddr(netip.MustParseAddrPort("10.0.0.1:1")) || l.Rooted("a", 1))
	require.Empty(t, slices.Collect(l.All()))

	var e allowlist.Entry
	require.True(t, e.IsZero())
	require.Empty(t, e.String()+e.Name())
	require.Nil(t, e.Prefixes())
}

func TestEntry(t *testing.T) {
	entries := slices.Collect(allowlist.MustParse("10.0.0.1-10.0.0.3:80-81 *.a.example.").All())
	name, addrs := entries[0], entries[1]
	require.Equal(t, "a.example", name.Name())
	require.True(t, name.Wildcard())
	first, last := name.Ports()
	require.Equal(t, []uint16{0, 65535}, []uint16{first, last})
	first, last = addrs.Ports()
	require.Equal(t, []uint16{80, 81}, []uint16{first, last})
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32"), netip.MustParsePrefix("10.0.0.2/31")}, addrs.Prefixes())
	require.False(t, name.Equal(addrs))
	require.True(t, name.Equal(slices.Collect(allowlist.MustParse("*.A.example.").All())[0]))
}

func TestRooted(t *testing.T) {
	l := allowlist.MustParse("plain.svc dotted.svc. both.svc both.svc. ports.svc:1 ports.svc.:2 *.w.svc. a.w.svc")
	for name, want := range map[string]bool{
		"plain.svc.": false, "dotted.svc": true, "both.svc": true, "ports.svc": true, "a.w.svc": true, "b.w.svc": true, "other.svc.": false,
	} {
		require.Equal(t, want, l.Rooted(name, 1), name)
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	l := allowlist.MustParse("gnb.ran.svc:1 gnb.ran.svc:8001 *.lab.example sts.*.amazonaws.com 10.0.0.0/8:1-9 fd00::/8")
	v4, v6 := netip.MustParseAddrPort("10.0.0.1:5"), netip.MustParseAddrPort("[fd00::1%eth0]:5")
	long := strings.Repeat("Label.", 30) + "LAB.example."
	require.Zero(t, testing.AllocsPerRun(100, func() {
		if !l.MatchHost("GNB.ran.svc", 8001) || !l.MatchHost(long, 1) || l.MatchHost("other.example", 1) ||
			!l.MatchHost("10.0.0.1", 5) || !l.MatchHost("fd00::1", 5) || !l.MatchAddr(v4) || !l.MatchAddr(v6) {
			t.Fatal("wrong answer")
		}
	}))
}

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

func TestAStarInsideANameMatchesOneLabel(t *testing.T) {
	l := allowlist.MustParse("sts.*.amazonaws.com.:443 sts.us.amazonaws.com *.eu.amazonaws.com web.*.svc.cluster.local")
	for name, want := range map[string]string{
		"STS.ap-south-1.amazonaws.com.": "sts.*.amazonaws.com.:443",
		"sts.eu.amazonaws.com":          "sts.*.amazonaws.com.:443",
		"sts.us.amazonaws.com":          "sts.us.amazonaws.com",
		"sts.amazonaws.com":             "",
		"sts.a.b.amazonaws.com":         "",
		"x.sts.a.amazonaws.com":         "",
		"xsts.a.amazonaws.com":          "",
		"sts.*.amazonaws.com":           "",
		"web.shop.svc":                  "web.*.svc.cluster.local",
	} {
		e, _ := l.LookupClusterHost(name, "cluster.local", 443)
		require.Equal(t, want, e.String(), name)
	}
	require.False(t, l.MatchHost("sts.ap.amazonaws.com", 80))
	require.True(t, l.Rooted("sts.ap.amazonaws.com", 443))
	_, ok := l.LookupShortService("web.shop", "cluster.local", 443)
	require.True(t, ok)
	require.Zero(t, testing.AllocsPerRun(10, func() { l.MatchHost("sts.AP.amazonaws.com", 443) }))
}
