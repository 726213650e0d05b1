package denycode

import (
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// This file turns ordered rules into sets of addresses, for the proxies that
// have no notion of a first match.

var (
	allIPv4    = netip.MustParsePrefix("0.0.0.0/0")
	allIPv6    = netip.MustParsePrefix("::/0")
	ipv4Mapped = netip.MustParsePrefix("::ffff:0:0/96")
)

// reachable reports for each rule whether it is the first match for some client.
func (s *ruleSet) reachable() []bool {
	reachable := make([]bool, len(s.rules))
	for span := range s.index.All() {
		reachable[span.Value] = true
	}
	return reachable
}

// unlistedStatus returns the status of a client in family, which is allIPv4 or
// allIPv6, that no rule lists by address or block.
func (s *ruleSet) unlistedStatus(family netip.Prefix) uint16 {
	for _, rule := range s.rules {
		if rule.all || rule.prefix == family {
			return rule.status
		}
	}
	return 0
}

// denyStatuses returns, in ascending order, the statuses that some client is refused with.
func (s *ruleSet) denyStatuses() []int {
	found := map[int]bool{}
	for span := range s.index.All() {
		found[int(s.statuses[span.Value])] = true
	}
	delete(found, 0)
	return slices.Sorted(maps.Keys(found))
}

// clientsByStatus returns the addresses that get each status, 0 included.
func (s *ruleSet) clientsByStatus() map[int][]netip.Prefix {
	permitted := new(netipx.IPSetBuilder)
	permitted.Complement() // a client that matches no rule is permitted
	sets := map[int]*netipx.IPSetBuilder{0: permitted}
	for span := range s.index.All() {
		status, clients := int(s.statuses[span.Value]), netipx.IPRangeFrom(span.From, span.To)
		if status == 0 {
			continue
		}
		if sets[status] == nil {
			sets[status] = new(netipx.IPSetBuilder)
		}
		sets[status].AddRange(clients)
		permitted.RemoveRange(clients)
	}

	prefixes := map[int][]netip.Prefix{}
	for status, set := range sets {
		prefixes[status] = setPrefixes(set)
	}
	return prefixes
}

// setPrefixes returns the fewest blocks that make up a set. It leaves out IPv4-mapped
// ones, which hold no IPv6 client and which a proxy could read as IPv4 blocks.
func setPrefixes(b *netipx.IPSetBuilder) []netip.Prefix {
	set, _ := b.IPSet() // only an invalid range is an error
	return slices.DeleteFunc(set.Prefixes(), func(p netip.Prefix) bool { return p.Addr().Is4In6() })
}

// withoutIPv4Mapped returns the blocks that are left of p without the IPv4-mapped addresses.
func withoutIPv4Mapped(p netip.Prefix) []netip.Prefix {
	var b netipx.IPSetBuilder
	b.AddPrefix(p)
	b.RemovePrefix(ipv4Mapped)
	return setPrefixes(&b)
}
