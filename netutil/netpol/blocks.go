package netpol

import (
	"net/netip"
	"slices"
	"sort"

	networkingv1 "k8s.io/api/networking/v1"
)

var (
	// No packet is addressed to these, and the API server rejects them in a block.
	ipv4Mapped = prefixSet(netip.MustParsePrefix("::ffff:0:0/96"))
	// Connections to these stay inside the pod.
	neverFiltered = prefixSet(netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("0.0.0.0/32"), netip.MustParsePrefix("::/127"))
)

// blocksOf writes a set as few blocks and exceptions, so that 10.0.0.0/8 without
// one address takes two lines and not 24.
func blocksOf(set addrSet) []networkingv1.IPBlock {
	set = set.minus(ipv4Mapped)
	prefixes := slices.DeleteFunc(set.Prefixes(), neverFiltered.ContainsPrefix)
	firstIPv6 := sort.Search(len(prefixes), func(i int) bool { return prefixes[i].Addr().Is6() })

	var blocks []networkingv1.IPBlock
	for _, family := range [][]netip.Prefix{prefixes[:firstIPv6], prefixes[firstIPv6:]} {
		if len(family) == 0 {
			continue
		}
		for _, part := range plan(family).parts {
			whole := enclosing(part)
			block := networkingv1.IPBlock{CIDR: whole.String()}
			if len(part) > 1 {
				holes := prefixSet(whole).minus(prefixSet(part...))
				for _, hole := range holes.Prefixes() {
					if !hole.Addr().Is4In6() {
						block.Except = append(block.Except, hole.String())
					}
				}
			}
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// A layout divides ascending, disjoint prefixes into parts that each become one block.
type layout struct {
	parts [][]netip.Prefix
	lines int // the blocks and exceptions that parts take
	bits  int // the length of the prefix that encloses them all
	holes int // the exceptions that this one prefix would take
}

// plan returns the shorter of two layouts: all prefixes as one block with
// exceptions, or each half of that block planned on its own.
func plan(prefixes []netip.Prefix) layout {
	l := layout{parts: [][]netip.Prefix{prefixes}, lines: 1, bits: enclosing(prefixes).Bits()}
	if len(prefixes) == 1 {
		return l
	}
	lowHalf := netip.PrefixFrom(prefixes[0].Addr(), l.bits+1)
	middle := sort.Search(len(prefixes), func(i int) bool { return !lowHalf.Contains(prefixes[i].Addr()) })
	low, high := plan(prefixes[:middle]), plan(prefixes[middle:])

	// Each bit between a half and what it holds leaves one more hole.
	l.holes = low.holes + (low.bits - lowHalf.Bits()) + high.holes + (high.bits - lowHalf.Bits())
	if l.lines = 1 + l.holes; low.lines+high.lines <= l.lines {
		l.parts, l.lines = append(low.parts, high.parts...), low.lines+high.lines
	}
	return l
}

// enclosing returns the longest prefix that holds all of the ascending prefixes.
func enclosing(prefixes []netip.Prefix) netip.Prefix {
	p, last := prefixes[0], prefixes[len(prefixes)-1].Addr()
	for !p.Contains(last) {
		p = netip.PrefixFrom(p.Addr(), p.Bits()-1)
	}
	return p.Masked()
}
