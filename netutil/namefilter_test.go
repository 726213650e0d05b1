package netutil_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
)

func TestNameFilterPropertyAgreesWithCheckOnEveryPort(t *testing.T) {
	testenv.SkipUnderRace(t)
	list := allowlist.MustParse
	dialer, err := netutil.NewDialer(netutil.Policy{}, nil)
	require.NoError(t, err)
	filter := dialer.Scope("s").NameFilter() // one filter must follow every change
	results := map[bool]int{}
	for i, p := range []netutil.Policy{
		{Posture: netutil.AllowlistOnly(), Allow: list("a.test:443, b.test:80"), Deny: list("b.test:80")},
		{Posture: netutil.AllowlistOnly(), Allow: list("*.test"), Deny: list("a.test:1-65534, b.test")},
		{Posture: netutil.AllowlistOnly(), Scopes: map[string]allowlist.List{"s": list("a.test:9000-9001"), "t": list("b.test")}},
		{Posture: netutil.AllowlistOnly(), Allow: list("a.test, b.test:1-99"), NamesWithin: new(list("10.0.0.0/8:100"))},
		{Posture: netutil.PublicOnly(), UnlistedPorts: []uint16{443}, Deny: list("b.test:443")},
	} {
		require.NoError(t, dialer.SetPolicy(p))
		for _, name := range []string{"a.test", "b.test"} {
			want := false
			for port := 1; port <= math.MaxUint16 && !want; port++ {
				want = p.Scope("s").Check(name+":"+strconv.Itoa(port)) == nil
			}
			got, _ := filter.Decide(name)
			require.Equal(t, want, got.Allowed, "policy %d, %s", i, name)
			results[want]++
		}
	}
	require.Equal(t, map[bool]int{true: 5, false: 5}, results)
}

func TestNameFilterReasons(t *testing.T) {
	dialer, err := netutil.NewDialer(netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Allow:   allowlist.MustParse("plain.test:443, rooted.test.:443"),
		Deny:    allowlist.MustParse("always.test, sometimes.test:1-25"),
	}, nil)
	require.NoError(t, err)
	for name, want := range map[string]netutil.Reason{
		"plain.test": netutil.ReasonUnresolved, "rooted.test": netutil.ReasonUnresolved,
		"always.test": netutil.ReasonDenyListed, "sometimes.test": netutil.ReasonNameNotListed,
		"10.0.0.1": netutil.ReasonInvalid, "plain.te\u017ft": netutil.ReasonInvalid, "": netutil.ReasonInvalid,
	} {
		d, rooted := dialer.NameFilter().Decide(name)
		require.Equal(t, want, d.Reason, name)
		require.Equal(t, name == "rooted.test", rooted, name)
		require.Zero(t, d.Addr)
	}
}
