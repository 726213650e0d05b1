package netpol

import (
	"cmp"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
)

const maxPort = 65535

// A portRange includes both ends.
type portRange struct{ first, last int }

var everyPort = portRange{1, maxPort}

func portsOf(e allowlist.Entry) portRange {
	first, last := e.Ports()
	return portRange{max(int(first), 1), int(last)}
}

func (r portRange) contains(port int) bool { return r.first <= port && port <= r.last }

func (r portRange) compare(o portRange) int { return cmp.Or(r.first-o.first, r.last-o.last) }

// A portSet is ascending ranges that neither overlap nor touch.
type portSet []portRange

func newPortSet(ranges ...portRange) portSet {
	var set portSet
	for _, r := range slices.SortedFunc(slices.Values(ranges), portRange.compare) {
		if n := len(set) - 1; n >= 0 && r.first <= set[n].last+1 {
			set[n].last = max(set[n].last, r.last)
		} else {
			set = append(set, r)
		}
	}
	return set
}

func (s portSet) contains(port uint16) bool {
	return slices.ContainsFunc(s, func(r portRange) bool { return r.contains(int(port)) })
}

func (s portSet) intersect(o portSet) portSet {
	var both portSet
	for len(s) > 0 && len(o) > 0 {
		if r := (portRange{max(s[0].first, o[0].first), min(s[0].last, o[0].last)}); r.first <= r.last {
			both = append(both, r)
		}
		if s[0].last < o[0].last {
			s = s[1:]
		} else {
			o = o[1:]
		}
	}
	return both
}

func (s portSet) minus(o portSet) portSet {
	gaps, next := portSet{}, 1 // intersect skips the empty ones
	for _, r := range o {
		gaps, next = append(gaps, portRange{next, r.first - 1}), r.last+1
	}
	return s.intersect(append(gaps, portRange{next, maxPort}))
}
