package portset

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The ranges lie at both ends of the port numbers, where arithmetic could overflow.
func TestSetsAgreeWithAScanOfTheirRanges(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var ports []uint16
	for i := range uint16(12) {
		ports = append(ports, i, Max-i)
	}
	randomRanges := func() (ranges []Range) {
		for range rng.IntN(5) {
			a, b := ports[rng.IntN(len(ports))], ports[rng.IntN(len(ports))]
			ranges = append(ranges, Range{min(a, b), max(a, b)})
		}
		return ranges
	}
	for range 500 {
		a, b := randomRanges(), randomRanges()
		both, rest := New(a...).Intersect(New(b...)), New(a...).Minus(New(b...))
		for _, port := range ports {
			has := func(r Range) bool { return r.Contains(port) }
			inA, inB := slices.ContainsFunc(a, has), slices.ContainsFunc(b, has)
			require.Equal(t, inA, New(a...).Contains(port), "%v, port %d", a, port)
			require.Equal(t, inA && inB, both.Contains(port), "%v and %v, port %d", a, b, port)
			require.Equal(t, inA && !inB, rest.Contains(port), "%v minus %v, port %d", a, b, port)
		}
		for _, r := range b {
			require.Equal(t, len(Set{r}.Minus(New(a...))) == 0, New(a...).ContainsRange(r), "%v in %v", r, a)
		}
		require.Equal(t, New(both...), both)
		require.Equal(t, New(rest...), rest)
	}
}

func TestRangesThatTouchAreMerged(t *testing.T) {
	require.Equal(t, Set{{80, 82}, {443, 443}}, Of(443, 82, 80, 81, 80))
	require.Equal(t, All, Between(0, Max))
}
