package policymodel

import (
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"
)

// An AddrSet is a set of IP addresses, as ascending ranges that neither overlap
// nor touch. It is never modified.
//
// Unlike netipx.IPSet, it finds ranges by binary search, so Intersect and Minus
// stay cheap when a small set meets a large one, such as a long Deny list.
type AddrSet []netipx.IPRange

// AllAddrs has every address.
var AllAddrs = PrefixSet(netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0"))

// NewAddrSet returns the union of ranges.
func NewAddrSet(ranges ...netipx.IPRange) AddrSet {
	var b netipx.IPSetBuilder
	for _, r := range ranges {
		b.AddRange(r)
	}
	set, _ := b.IPSet() // the error is about invalid ranges, which are left out
	return set.Ranges()
}

// PrefixSet returns the union of prefixes.
func PrefixSet(prefixes ...netip.Prefix) AddrSet {
	ranges := make([]netipx.IPRange, len(prefixes))
	for i, p := range prefixes {
		ranges[i] = netipx.RangeOfPrefix(p)
	}
	return NewAddrSet(ranges...)
}

// SingleAddrs returns the set of these addresses.
func SingleAddrs(addrs ...netip.Addr) AddrSet {
	ranges := make([]netipx.IPRange, len(addrs))
	for i, addr := range addrs {
		ranges[i] = netipx.IPRangeFrom(addr, addr)
	}
	return NewAddrSet(ranges...)
}

// overlapping returns the ranges of s that share an address with r.
func (s AddrSet) overlapping(r netipx.IPRange) AddrSet {
	s = s[sort.Search(len(s), func(i int) bool { return !s[i].To().Less(r.From()) }):]
	return s[:sort.Search(len(s), func(i int) bool { return r.To().Less(s[i].From()) })]
}

// Contains reports whether addr is in s.
func (s AddrSet) Contains(addr netip.Addr) bool {
	return s.ContainsRange(netipx.IPRangeFrom(addr, addr))
}

// ContainsRange reports whether s has every address of r.
func (s AddrSet) ContainsRange(r netipx.IPRange) bool {
	found := s.overlapping(r)
	return len(found) == 1 && found[0].Contains(r.From()) && found[0].Contains(r.To())
}

// OverlapsRange reports whether s has any address of r.
func (s AddrSet) OverlapsRange(r netipx.IPRange) bool { return len(s.overlapping(r)) > 0 }

// Overlaps reports whether the sets share an address.
func (s AddrSet) Overlaps(other AddrSet) bool {
	if len(other) < len(s) {
		s, other = other, s
	}
	return slices.ContainsFunc(s, other.OverlapsRange)
}

// Union returns the addresses that are in either set.
func (s AddrSet) Union(other AddrSet) AddrSet {
	switch {
	case len(s) == 0:
		return other
	case len(other) == 0:
		return s
	}
	return NewAddrSet(slices.Concat(s, other)...)
}

// Intersect returns the addresses that are in both sets.
func (s AddrSet) Intersect(other AddrSet) AddrSet {
	if len(other) < len(s) {
		s, other = other, s
	}
	var both AddrSet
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

// Minus returns the addresses of s that are not in other.
func (s AddrSet) Minus(other AddrSet) AddrSet {
	var rest AddrSet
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

// Prefixes returns the fewest prefixes that make up s, in ascending order.
func (s AddrSet) Prefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, r := range s {
		prefixes = r.AppendPrefixes(prefixes)
	}
	return prefixes
}

// Key returns a map key that only equal sets share.
func (s AddrSet) Key() string {
	var text []byte
	for _, r := range s {
		text = append(r.AppendTo(text), ' ')
	}
	return string(text)
}
