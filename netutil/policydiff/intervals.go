package policydiff

import (
	"iter"
	"slices"
)

// An interval gives a value to the keys from first to last, both included.
type interval[K, V any] struct {
	first, last K
	value       V
	maxLast     K // the highest last in the subtree that this interval is the root of
}

// An intervalTree finds the intervals that overlap a range of keys. It is a
// slice sorted by first key, read as a binary tree: the middle of any part is
// the root of that part.
type intervalTree[K, V any] struct {
	intervals []interval[K, V]
	compare   func(a, b K) int
}

// newIntervalTree takes over intervals. Of those with the same first key, the one with the lower rank comes first.
func newIntervalTree[K, V any](intervals []interval[K, V], compare func(a, b K) int, rank func(V) int) intervalTree[K, V] {
	slices.SortFunc(intervals, func(a, b interval[K, V]) int {
		if c := compare(a.first, b.first); c != 0 {
			return c
		}
		return rank(a.value) - rank(b.value)
	})
	t := intervalTree[K, V]{intervals, compare}
	if len(intervals) > 0 {
		t.fillMaxLast(intervals)
	}
	return t
}

func (t *intervalTree[K, V]) fillMaxLast(part []interval[K, V]) K {
	middle := len(part) / 2
	root := &part[middle]
	root.maxLast = root.last
	for _, child := range [2][]interval[K, V]{part[:middle], part[middle+1:]} {
		if len(child) == 0 {
			continue
		}
		if last := t.fillMaxLast(child); t.compare(last, root.maxLast) > 0 {
			root.maxLast = last
		}
	}
	return root.maxLast
}

// overlapping yields the intervals that have a key from first to last, in order.
func (t *intervalTree[K, V]) overlapping(first, last K) iter.Seq[*interval[K, V]] {
	return func(yield func(*interval[K, V]) bool) { t.visit(t.intervals, first, last, yield) }
}

// visit is overlapping for one subtree. It reports whether yield wants more.
func (t *intervalTree[K, V]) visit(part []interval[K, V], first, last K, yield func(*interval[K, V]) bool) bool {
	for len(part) > 0 {
		middle := len(part) / 2
		root := &part[middle]
		if t.compare(root.first, last) > 0 {
			part = part[:middle]
			continue
		}
		if t.compare(root.maxLast, first) < 0 {
			break
		}
		if !t.visit(part[:middle], first, last, yield) {
			return false
		}
		if t.compare(root.last, first) >= 0 && !yield(root) {
			return false
		}
		part = part[middle+1:]
	}
	return true
}
