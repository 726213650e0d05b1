package netpol

import (
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
)

// An addrSet is a set of IP addresses, as ascending ranges that neither overlap
// nor touch. It is never modified.
//
// Unlike netipx.IPSet, it finds ranges by binary search, so intersect and minus
// stay cheap when a small set meets a large one, such as a long Deny list.
type addrSet []netipx.IPRange

var (
	allIPv4  = prefixSet(netip.MustParsePrefix("0.0.0.0/0"))
	allAddrs = allIPv4.union(prefixSet(netip.MustParsePrefix("::/0")))
)

func newAddrSet(ranges ...netipx.IPRange) addrSet {
	var b netipx.IPSetBuilder
	for _, r := range ranges {
		b.AddRange(r)
	}
	set, _ := b.IPSet() // the error is about invalid ranges, which Options.validate reports
	return set.Ranges()
}

func prefixSet(prefixes ...netip.Prefix) addrSet {
	ranges := make([]netipx.IPRange, len(prefixes))
	for i, p := range prefixes {
		ranges[i] = netipx.RangeOfPrefix(p)
	}
	return newAddrSet(ranges...)
}

func singleAddrs(addrs ...netip.Addr) addrSet {
	ranges := make([]netipx.IPRange, len(addrs))
	for i, addr := range addrs {
		ranges[i] = netipx.IPRangeFrom(addr, addr)
	}
	return newAddrSet(ranges...)
}

// entrySet returns the addresses of address entries, whatever their ports.
func entrySet(entries ...allowlist.Entry) addrSet {
	ranges := make([]netipx.IPRange, len(entries))
	for i, e := range entries {
		ranges[i] = rangeOf(e)
	}
	return newAddrSet(ranges...)
}

func rangeOf(e allowlist.Entry) netipx.IPRange { return netipx.IPRangeFrom(e.Range()) }

func isSingleAddr(e allowlist.Entry) bool {
	first, last := e.Range()
	return first == last
}

// overlapping returns the ranges of s that share an address with r.
func (s addrSet) overlapping(r netipx.IPRange) addrSet {
	s = s[sort.Search(len(s), func(i int) bool { return !s[i].To().Less(r.From()) }):]
	return s[:sort.Search(len(s), func(i int) bool { return r.To().Less(s[i].From()) })]
}

func (s addrSet) contains(addr netip.Addr) bool {
	return s.containsRange(netipx.IPRangeFrom(addr, addr))
}

func (s addrSet) containsRange(r netipx.IPRange) bool {
	found := s.overlapping(r)
	return len(found) == 1 && found[0].Contains(r.From()) && found[0].Contains(r.To())
}

func (s addrSet) overlapsRange(r netipx.IPRange) bool { return len(s.overlapping(r)) > 0 }

func (s addrSet) overlaps(other addrSet) bool {
	if len(other) < len(s) {
		s, other = other, s
	}
	return slices.ContainsFunc(s, other.overlapsRange)
}

func (s addrSet) union(other addrSet) addrSet {
	switch {
	case len(s) == 0:
		return other
	case len(other) == 0:
		return s
	}
	return newAddrSet(slices.Concat(s, other)...)
}

func (s addrSet) intersect(other addrSet) addrSet {
	if len(other) < len(s) {
		s, other = other, s
	}
	var both addrSet
	for _, r := range s {
		for _, o := range other.overlapping(r) {
			from, to := o.From(), o.To()
			if from.Less(r.From()) {
				from = r.From()
			}
			if r.To().Less(to) {
				to = r.To()
			}
			both = append(both, netipx.IPRangeFrom(from, to))
		}
	}
	return both
}

func (s addrSet) minus(other addrSet) addrSet {
	var rest addrSet
	for _, r := range s {
		from := r.From()
		for _, hole := range other.overlapping(r) {
			if from.Less(hole.From()) {
				rest = append(rest, netipx.IPRangeFrom(from, hole.From().Prev()))
			}
			from = hole.To().Next() // invalid past the last address of the family
		}
		if last := netipx.IPRangeFrom(from, r.To()); last.IsValid() {
			rest = append(rest, last)
		}
	}
	return rest
}

// prefixes returns the fewest prefixes that make up s, in ascending order.
func (s addrSet) prefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, r := range s {
		prefixes = r.AppendPrefixes(prefixes)
	}
	return prefixes
}

// key returns a map key that only equal sets share.
func (s addrSet) key() string {
	var text []byte
	for _, r := range s {
		text = append(r.AppendTo(text), ' ')
	}
	return string(text)
}
