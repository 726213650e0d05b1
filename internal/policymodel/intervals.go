package policymodel

import (
	"iter"
	"slices"
)

// An Interval gives a value to the keys from First to Last, both included.
type Interval[K, V any] struct {
	First, Last K
	Value       V
	maxLast     K // the highest last in the subtree that this interval is the root of
}

// Intervals finds the intervals that overlap a range of keys. It is a
// slice sorted by first key, read as a binary tree: the middle of any part is
// the root of that part.
type Intervals[K, V any] struct {
	intervals []Interval[K, V]
	compare   func(a, b K) int
}

// NewIntervals takes over intervals. Of those with the same first key, the one with the lower rank comes first.
func NewIntervals[K, V any](intervals []Interval[K, V], compare func(a, b K) int, rank func(V) int) Intervals[K, V] {
	slices.SortFunc(intervals, func(a, b Interval[K, V]) int {
		if c := compare(a.First, b.First); c != 0 {
			return c
		}
		return rank(a.Value) - rank(b.Value)
	})
	t := Intervals[K, V]{intervals, compare}
	if len(intervals) > 0 {
		t.fillMaxLast(intervals)
	}
	return t
}

func (t *Intervals[K, V]) fillMaxLast(part []Interval[K, V]) K {
	middle := len(part) / 2
	root := &part[middle]
	root.maxLast = root.Last
	for _, child := range [2][]Interval[K, V]{part[:middle], part[middle+1:]} {
		if len(child) == 0 {
			continue
		}
		if last := t.fillMaxLast(child); t.compare(last, root.maxLast) > 0 {
			root.maxLast = last
		}
	}
	return root.maxLast
}

// Overlapping yields the intervals that have a key from first to last, in order.
func (t *Intervals[K, V]) Overlapping(first, last K) iter.Seq[*Interval[K, V]] {
	return func(yield func(*Interval[K, V]) bool) { t.visit(t.intervals, first, last, yield) }
}

// visit is Overlapping for one subtree. It reports whether yield wants more.
func (t *Intervals[K, V]) visit(part []Interval[K, V], first, last K, yield func(*Interval[K, V]) bool) bool {
	for len(part) > 0 {
		middle := len(part) / 2
		root := &part[middle]
		if t.compare(root.First, last) > 0 {
			part = part[:middle]
			continue
		}
		if t.compare(root.maxLast, first) < 0 {
			break
		}
		if !t.visit(part[:middle], first, last, yield) {
			return false
		}
		if t.compare(root.Last, first) >= 0 && !yield(root) {
			return false
		}
		part = part[middle+1:]
	}
	return true
}
