// Package portset has ranges and sets of TCP or UDP ports.
package portset

import (
	"cmp"
	"slices"
	"sort"
)

// Max is the highest port.
const Max = 65535

// A Range is the ports from First to Last, both included.
type Range struct{ First, Last uint16 }

// All is every port that can be dialed. Port 0 is not among them.
var All = Range{1, Max}

// Between returns the ports from first to last that can be dialed. Pass it the
// results of allowlist.Entry.Ports, which starts at 0 for an entry without ports.
func Between(first, last uint16) Range { return Range{max(first, 1), last} }

// One returns the Range of a single port.
func One(port uint16) Range { return Range{port, port} }

// Contains reports whether port is in r.
func (r Range) Contains(port uint16) bool { return r.First <= port && port <= r.Last }

// Compare orders ranges by their first port, and then by their last.
func (r Range) Compare(other Range) int {
	return cmp.Or(cmp.Compare(r.First, other.First), cmp.Compare(r.Last, other.Last))
}

// A Set is a set of ports, as ascending ranges that neither overlap nor touch.
// The zero Set is empty.
type Set []Range

// New returns the union of ranges, which may come in any order.
func New(ranges ...Range) Set {
	var s Set
	s.Add(slices.SortedFunc(slices.Values(ranges), Range.Compare)...)
	return s
}

// Of returns the Set of these ports.
func Of(ports ...uint16) Set {
	ranges := make([]Range, len(ports))
	for i, port := range ports {
		ranges[i] = One(port)
	}
	return New(ranges...)
}

// Add adds ranges to s in place.
func (s *Set) Add(ranges ...Range) {
	for _, r := range ranges {
		i, j := s.span(int(r.First)-1, int(r.Last)+1)
		if i < j {
			r = Range{min(r.First, (*s)[i].First), max(r.Last, (*s)[j-1].Last)}
		}
		*s = slices.Replace(*s, i, j, r)
	}
}

// span returns i and j such that s[i:j] are the ranges that have a port from first to last.
func (s Set) span(first, last int) (i, j int) {
	i = sort.Search(len(s), func(i int) bool { return int(s[i].Last) >= first })
	j = sort.Search(len(s), func(j int) bool { return int(s[j].First) > last })
	return i, j
}

func (s Set) overlapping(r Range) Set {
	i, j := s.span(int(r.First), int(r.Last))
	return s[i:j]
}

// Contains reports whether port is in s.
func (s Set) Contains(port uint16) bool { return s.Overlaps(One(port)) }

// ContainsRange reports whether s has every port of r.
func (s Set) ContainsRange(r Range) bool {
	found := s.overlapping(r)
	return len(found) == 1 && found[0].First <= r.First && r.Last <= found[0].Last
}

// Overlaps reports whether s has any port of r.
func (s Set) Overlaps(r Range) bool { return len(s.overlapping(r)) > 0 }

// Intersect returns the ports that are in both sets. It takes time in proportion
// to the smaller one and the result.
func (s Set) Intersect(other Set) Set {
	if len(other) < len(s) {
		s, other = other, s
	}
	var both Set
	for _, r := range s {
		for _, o := range other.overlapping(r) {
			both = append(both, Range{max(r.First, o.First), min(r.Last, o.Last)})
		}
	}
	return both
}

// Minus returns the ports of s that are not in other.
func (s Set) Minus(other Set) Set {
	var rest Set
	for _, r := range s {
		next := int(r.First)
		for _, hole := range other.overlapping(r) {
			if next < int(hole.First) {
				rest = append(rest, Range{uint16(next), hole.First - 1})
			}
			next = int(hole.Last) + 1
		}
		if next <= int(r.Last) {
			rest = append(rest, Range{uint16(next), r.Last})
		}
	}
	return rest
}
