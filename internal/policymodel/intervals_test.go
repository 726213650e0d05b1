package policymodel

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
		var all []Interval[int, int]
		for i := range size {
			first := r.IntN(50)
			all = append(all, Interval[int, int]{First: first, Last: first + r.IntN(1+r.IntN(30)), Value: i})
		}
		tree := NewIntervals(slices.Clone(all), cmp.Compare[int], func(v int) int { return v })
		slices.SortStableFunc(all, func(a, b Interval[int, int]) int { return a.First - b.First })

		for first := range 80 {
			last := first + r.IntN(3)
			var want, got []int
			for _, x := range all {
				if x.First <= last && first <= x.Last {
					want = append(want, x.Value)
				}
			}
			for x := range tree.Overlapping(first, last) {
				got = append(got, x.Value)
			}
			require.Equal(t, want, got)
		}
	}
}
