package policymodel

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go4.org/netipx"
)

// Each set operation is compared with the same operation on single addresses,
// at both ends of both address families.
func TestAddrSetOperations(t *testing.T) {
	var groups [][]netip.Addr
	for _, first := range []string{"0.0.0.0", "255.255.255.250", "::", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffa"} {
		group := []netip.Addr{netip.MustParseAddr(first)}
		for range 5 {
			group = append(group, group[len(group)-1].Next())
		}
		groups = append(groups, group)
	}
	all := slices.Concat(groups...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		inA := filter(all, func(netip.Addr) bool { return random.IntN(3) > 0 })
		inB := filter(all, func(netip.Addr) bool { return random.IntN(3) == 0 })
		a, b := SingleAddrs(inA...), SingleAddrs(inB...)
		both := filter(inA, func(addr netip.Addr) bool { return slices.Contains(inB, addr) })
		onlyA := filter(inA, func(addr netip.Addr) bool { return !slices.Contains(inB, addr) })

		require.Equal(t, SingleAddrs(both...).Key(), a.Intersect(b).Key())
		require.Equal(t, SingleAddrs(onlyA...).Key(), a.Minus(b).Key())
		require.Equal(t, len(both) > 0, a.Overlaps(b))
		for _, group := range groups {
			want := slices.Contains(inA, group[2]) && slices.Contains(inA, group[3])
			require.Equal(t, want, a.ContainsRange(netipx.IPRangeFrom(group[2], group[3])))
		}
	}
}

func filter(addrs []netip.Addr, keep func(netip.Addr) bool) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !keep(addr) })
}
