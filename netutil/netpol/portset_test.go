package netpol

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPortSetOperations(t *testing.T) {
	all := []uint16{1, 2, 3, 4, 5, 6, 65533, 65534, 65535}
	random := rand.New(rand.NewPCG(1, 2))
	some := func() []uint16 { return filter(all, func(uint16) bool { return random.IntN(2) == 0 }) }
	for range 500 {
		inA, inB := some(), some()
		a, b := portSetOf(inA...), portSetOf(inB...)
		both := filter(inA, func(port uint16) bool { return slices.Contains(inB, port) })
		onlyA := filter(inA, func(port uint16) bool { return !slices.Contains(inB, port) })

		require.Equal(t, inA, filter(all, a.contains))
		require.Equal(t, portSetOf(both...), a.intersect(b))
		require.Equal(t, portSetOf(onlyA...), a.minus(b))
		require.Equal(t, len(both) > 0, a.overlaps(b))
		for _, r := range slices.Backward(b) {
			a.add(r)
		}
		require.Equal(t, portSetOf(slices.Concat(inA, inB)...), a)
	}
}
