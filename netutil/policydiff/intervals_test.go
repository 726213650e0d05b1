package policydiff

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIntervalTreeAgreesWithAScan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for size := range 40 {
		var all []interval[int, int]
		for i := range size {
			first := r.IntN(50)
			all = append(all, interval[int, int]{first: first, last: first + r.IntN(1+r.IntN(30)), value: i})
		}
		tree := newIntervalTree(slices.Clone(all), cmp.Compare[int], func(v int) int { return v })
		slices.SortStableFunc(all, func(a, b interval[int, int]) int { return a.first - b.first })

		for first := range 80 {
			last := first + r.IntN(3)
			var want, got []int
			for _, x := range all {
				if x.first <= last && first <= x.last {
					want = append(want, x.value)
				}
			}
			for x := range tree.overlapping(first, last) {
				got = append(got, x.value)
			}
			require.Equal(t, want, got)
		}
	}
}
