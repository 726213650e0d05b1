package netpol

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/dialfence/dialfence/allowlist"
)

const maxPort = 65535

// A portRange includes both ends.
type portRange struct{ first, last int }

var allPorts = portRange{1, maxPort}

func onePort(port uint16) portRange { return portRange{int(port), int(port)} }

func portsOf(e allowlist.Entry) portRange {
	first, last := e.Ports()
	return portRange{max(int(first), 1), int(last)}
}

func (r portRange) compare(other portRange) int {
	return cmp.Or(r.first-other.first, r.last-other.last)
}

// inPortOrder yields the contents of a map in ascending order of ports.
func inPortOrder[V any](byPorts map[portRange]V) iter.Seq2[portRange, V] {
	return func(yield func(portRange, V) bool) {
		for _, ports := range slices.SortedFunc(maps.Keys(byPorts), portRange.compare) {
			if !yield(ports, byPorts[ports]) {
				return
			}
		}
	}
}

// A portSet is a set of ports, as ascending ranges that neither overlap nor touch.
type portSet []portRange

func newPortSet(ranges ...portRange) portSet {
	var set portSet
	for _, r := range slices.SortedFunc(slices.Values(ranges), portRange.compare) {
		set.add(r)
	}
	return set
}

func portSetOf(ports ...uint16) portSet {
	ranges := make([]portRange, len(ports))
	for i, port := range ports {
		ranges[i] = onePort(port)
	}
	return newPortSet(ranges...)
}

// span returns i and j such that s[i:j] are the ranges that share a port with r.
func (s portSet) span(r portRange) (i, j int) {
	i = sort.Search(len(s), func(i int) bool { return s[i].last >= r.first })
	j = sort.Search(len(s), func(j int) bool { return s[j].first > r.last })
	return i, j
}

func (s portSet) overlapping(r portRange) portSet {
	i, j := s.span(r)
	return s[i:j]
}

// add adds r to s in place.
func (s *portSet) add(r portRange) {
	i, j := s.span(portRange{r.first - 1, r.last + 1})
	if i < j {
		r = portRange{min(r.first, (*s)[i].first), max(r.last, (*s)[j-1].last)}
	}
	*s = slices.Replace(*s, i, j, r)
}

func (s portSet) contains(port uint16) bool { return len(s.overlapping(onePort(port))) > 0 }

func (s portSet) overlaps(other portSet) bool {
	return slices.ContainsFunc(s, func(r portRange) bool { return len(other.overlapping(r)) > 0 })
}

func (s portSet) intersect(other portSet) portSet {
	if len(other) < len(s) {
		s, other = other, s
	}
	var both portSet
	for _, r := range s {
		for _, o := range other.overlapping(r) {
			both = append(both, portRange{max(r.first, o.first), min(r.last, o.last)})
		}
	}
	return both
}

func (s portSet) minus(other portSet) portSet {
	var rest portSet
	for _, r := range s {
		for _, hole := range other.overlapping(r) {
			if r.first < hole.first {
				rest = append(rest, portRange{r.first, hole.first - 1})
			}
			r.first = hole.last + 1
		}
		if r.first <= r.last {
			rest = append(rest, r)
		}
	}
	return rest
}
