package addrmap

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// slowLookup is a slow, obvious version of Map.Lookup.
func slowLookup(spans []Span, addr netip.Addr) int32 {
	addr = addr.Unmap().WithZone("")
	for _, s := range spans {
		if addr.IsValid() && s.From.Compare(addr) <= 0 && addr.Compare(s.To) <= 0 {
			return s.Value
		}
	}
	return None
}

// near returns base with its last few bytes random, so that addresses cluster at every scale.
func near(r *rand.Rand, base netip.Addr) netip.Addr {
	b := base.AsSlice()
	for i := r.IntN(len(b) + 1); i < len(b); i++ {
		b[i] = []byte{0, 255, byte(r.Uint32()), b[i]}[r.IntN(4)]
	}
	addr, _ := netip.AddrFromSlice(b)
	if addr.Is4In6() {
		return base
	}
	return addr
}

func TestLookupAgreesWithAScan(t *testing.T) {
	var bases []netip.Addr
	for _, s := range []string{"0.0.0.0", "10.1.2.3", "255.255.255.255", "::", "2001:db8::1", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"} {
		bases = append(bases, netip.MustParseAddr(s))
	}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		spans := make([]Span, r.IntN(1<<(seed%10)+1))
		for i := range spans {
			from := near(r, bases[r.IntN(len(bases))])
			to := from
			if r.IntN(len(spans)) < 8 {
				to = near(r, from)
			}
			if to.Less(from) {
				from, to = to, from
			}
			spans[i] = Span{from, to, r.Int32N(5)}
		}
		m := New(spans)
		flat := slices.Collect(m.All())
		for i := 1; i < len(flat); i++ {
			require.True(t, flat[i-1].To.Less(flat[i].From), "seed %d: All is not disjoint and ascending", seed)
			require.False(t, flat[i-1].To.Next() == flat[i].From && flat[i-1].Value == flat[i].Value, "seed %d: neighbors not merged", seed)
		}

		probes := append([]netip.Addr{{}}, bases...)
		for _, s := range spans {
			probes = append(probes, s.From.Prev(), s.From, s.To, s.To.Next(), near(r, s.From), netip.AddrFrom16(s.To.As16()).WithZone("z"))
		}
		for _, addr := range probes {
			if want := slowLookup(spans, addr); m.Lookup(addr) != want || slowLookup(flat, addr) != want {
				t.Fatalf("seed %d: %s: Lookup gives %d and All %d, want %d", seed, addr, m.Lookup(addr), slowLookup(flat, addr), want)
			}
		}
	}
}

func TestZeroMap(t *testing.T) {
	var m Map
	require.EqualValues(t, None, m.Lookup(netip.IPv6Loopback()))
	require.Empty(t, slices.Collect(m.All()))
}
