package netpol

import (
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"
)

var (
	// No packet is addressed to these, and the API server rejects them in a block.
	ipv4Mapped = prefixSet(netip.MustParsePrefix("::ffff:0:0/96"))
	// Connections to these stay inside the pod, where no policy filters them.
	insidePod = prefixSet(netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("0.0.0.0/32"), netip.MustParsePrefix("::/127"))
)

// ipBlocks writes a set with as few blocks and exceptions as possible. For
// example, 10.0.0.0/8 without one address is a block and an exception, not 24 blocks.
func ipBlocks(set addrSet) []networkingv1.IPBlock {
	prefixes := slices.DeleteFunc(set.minus(ipv4Mapped).prefixes(), func(p netip.Prefix) bool {
		return insidePod.containsRange(netipx.RangeOfPrefix(p))
	})
	firstIPv6 := sort.Search(len(prefixes), func(i int) bool { return prefixes[i].Addr().Is6() })

	var blocks []networkingv1.IPBlock
	for _, family := range [][]netip.Prefix{prefixes[:firstIPv6], prefixes[firstIPv6:]} {
		if len(family) == 0 {
			continue
		}
		for _, group := range shortestLayout(family).groups {
			blocks = append(blocks, blockAround(group))
		}
	}
	return blocks
}

// blockAround returns one block, with exceptions, that holds exactly the ascending prefixes.
func blockAround(prefixes []netip.Prefix) networkingv1.IPBlock {
	whole := enclosingPrefix(prefixes)
	block := networkingv1.IPBlock{CIDR: whole.String()}
	for _, hole := range prefixSet(whole).minus(prefixSet(prefixes...)).prefixes() {
		if !hole.Addr().Is4In6() {
			block.Except = append(block.Except, hole.String())
		}
	}
	return block
}

// A layout divides ascending, disjoint prefixes into groups that each become one block.
type layout struct {
	groups [][]netip.Prefix
	lines  int // how many blocks and exceptions the groups need
	bits   int // the length of the prefix that encloses all groups
	holes  int // how many exceptions that prefix would need as the only block
}

// shortestLayout returns the shorter of two layouts: all prefixes as one block
// with exceptions, or each half of that block laid out separately.
func shortestLayout(prefixes []netip.Prefix) layout {
	l := layout{groups: [][]netip.Prefix{prefixes}, lines: 1, bits: enclosingPrefix(prefixes).Bits()}
	if len(prefixes) == 1 {
		return l
	}
	lowHalf := netip.PrefixFrom(prefixes[0].Addr(), l.bits+1)
	middle := sort.Search(len(prefixes), func(i int) bool { return !lowHalf.Contains(prefixes[i].Addr()) })
	low, high := shortestLayout(prefixes[:middle]), shortestLayout(prefixes[middle:])

	// If a half is a /9 and its contents fit in a /12, the rest of it takes three exceptions.
	l.holes = low.holes + (low.bits - lowHalf.Bits()) + high.holes + (high.bits - lowHalf.Bits())
	l.lines = 1 + l.holes
	if low.lines+high.lines <= l.lines {
		l.groups, l.lines = append(low.groups, high.groups...), low.lines+high.lines
	}
	return l
}

// enclosingPrefix returns the longest prefix that holds all of the ascending prefixes.
func enclosingPrefix(prefixes []netip.Prefix) netip.Prefix {
	p, last := prefixes[0], prefixes[len(prefixes)-1].Addr()
	for !p.Contains(last) {
		p = netip.PrefixFrom(p.Addr(), p.Bits()-1)
	}
	return p.Masked()
}
