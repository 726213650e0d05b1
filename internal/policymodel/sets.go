package policymodel

import (
	"iter"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// Sets has the addresses that each part of a policy permits or refuses, with their
// NAT64 forms. It gets them by asking a policy that has only that part. What Decide
// permits is then the union of the permitting parts, less what Deny refuses.
//
// Under a NAT64 prefix shorter than /96, a set of ranges cannot leave out the
// malformed addresses. They get the answer of the well-formed address before them.
type Sets struct {
	// Denied has what Deny refuses, for each range of ports that it names.
	Denied []Group

	policy   *netutil.Policy
	prefixes []netip.Prefix // of NAT64
	starts   []netip.Addr   // where the answer can change without any entry
	deny     *denyTree
}

// A Group is some addresses on a range of ports, with the entries that they come from, if any.
type Group struct {
	Ports   portset.Range
	Entries []allowlist.Entry
	Addrs   AddrSet
}

// ByPorts groups entries, in ascending order of their ports. addrsOf gives the addresses of each group.
func ByPorts(entries []allowlist.Entry, addrsOf func([]allowlist.Entry) AddrSet) (groups []Group) {
	byPorts := map[portset.Range][]allowlist.Entry{}
	for _, e := range entries {
		ports := portset.Between(e.Ports())
		byPorts[ports] = append(byPorts[ports], e)
	}
	for _, ports := range slices.SortedFunc(maps.Keys(byPorts), portset.Range.Compare) {
		groups = append(groups, Group{Ports: ports, Entries: byPorts[ports], Addrs: addrsOf(byPorts[ports])})
	}
	return groups
}

// NewSets returns the Sets of a valid policy, which must not change afterwards.
func NewSets(p *netutil.Policy) *Sets {
	s := &Sets{policy: p, prefixes: nat64.Prefixes(p.NAT64)}
	s.starts = withTranslations(settingStarts(p), s.prefixes)

	denied := slices.DeleteFunc(slices.Collect(p.Deny.All()), func(e allowlist.Entry) bool { return e.Name() != "" })
	for _, keyword := range p.Deny.Keywords() {
		denied = append(denied, keyword)
	}
	s.Denied = ByPorts(denied, s.Refused)
	s.deny = newDenyTree(portset.All, s.Denied)
	return s
}

// Unlisted yields the addresses that the posture permits: on the ports of
// UnlistedPorts, and then on all others.
func (s *Sets) Unlisted() iter.Seq2[AddrSet, portset.Set] {
	return func(yield func(AddrSet, portset.Set) bool) {
		posture := netutil.Policy{Posture: s.policy.Posture, UnlistedPorts: s.policy.UnlistedPorts}
		named := portset.Of(s.policy.UnlistedPorts...)
		for _, ports := range []portset.Set{named, portset.Set{portset.All}.Minus(named)} {
			if len(ports) > 0 && !yield(s.permitted(posture, "", ports[0].First, nil), ports) {
				return
			}
		}
	}
}

// Named returns the addresses that a listed name may resolve to.
func (s *Sets) Named() []Group {
	if s.policy.NamesWithin == nil {
		return []Group{{Ports: portset.All, Addrs: s.permitted(namedPolicy(s.policy, nil), listedName, 1, nil)}}
	}
	return ByPorts(slices.Collect(s.policy.NamesWithin.All()), s.Within)
}

// Listed returns the addresses that entries of Allow permit. There is at least one, and all have the same ports.
func (s *Sets) Listed(entries []allowlist.Entry) AddrSet {
	return s.permitted(netutil.Policy{Allow: listOf(entries...)}, "", portOf(entries), entries)
}

// Within is [Sets.Listed] for entries of NamesWithin.
func (s *Sets) Within(entries []allowlist.Entry) AddrSet {
	return s.permitted(namedPolicy(s.policy, new(listOf(entries...))), listedName, portOf(entries), entries)
}

// Refused is [Sets.Listed] for entries of Deny.
func (s *Sets) Refused(entries []allowlist.Entry) AddrSet {
	isDenied := func(d netutil.Decision) bool { return d.Reason == netutil.ReasonDenyListed }
	addrs := s.where(&netutil.Policy{Deny: listOf(entries...)}, "", portOf(entries), entries, isDenied)
	return addrs.Union(s.withReservedByte(addrs))
}

func portOf(entries []allowlist.Entry) uint16 { return portset.Between(entries[0].Ports()).First }

func (s *Sets) permitted(part netutil.Policy, name string, port uint16, entries []allowlist.Entry) AddrSet {
	addrs := s.where(&part, name, port, entries, func(d netutil.Decision) bool { return d.Allowed })
	return addrs.Minus(s.withReservedByte(addrs))
}

// where returns the addresses for which keep accepts the decision of part, which
// has these entries and no others.
func (s *Sets) where(part *netutil.Policy, name string, port uint16, entries []allowlist.Entry, keep func(netutil.Decision) bool) AddrSet {
	part.NAT64, part.Cluster = s.policy.NAT64, s.policy.Cluster
	var kept AddrSet
	starts := s.startsOf(entries)
	for i, first := range starts {
		last := netipx.PrefixLastIP(netip.PrefixFrom(first, 0))
		if i+1 < len(starts) && starts[i+1].Is4() == first.Is4() {
			last = starts[i+1].Prev()
		}
		sample := first
		if first.IsUnspecified() {
			sample = first.Next() // no packet goes there, so it need not split a block
		} else if prefix, ok := nat64.Match(part.NAT64, first); ok {
			if next := nextWellFormed(prefix, first); next.IsValid() && !last.Less(next) {
				sample = next
			}
		}
		if !keep(part.Decide(name, netip.AddrPortFrom(sample, port))) {
			continue
		}
		if n := len(kept); n > 0 && kept[n-1].To().Next() == first {
			first, kept = kept[n-1].From(), kept[:n-1]
		}
		kept = append(kept, netipx.IPRangeFrom(first, last))
	}
	return kept
}

// afterMapped follows the IPv4-mapped addresses, among which no range starts.
var afterMapped = netip.MustParseAddr("::1:0:0:0")

// startsOf returns the addresses at which the answer for some entries can change. It leaves
// out the starts of classes that no entry reaches, so that a few entries take little time.
func (s *Sets) startsOf(entries []allowlist.Entry) []netip.Addr {
	var ranges []netipx.IPRange
	for _, e := range entries {
		ranges = append(ranges, netipx.IPRangeFrom(e.Range()))
	}
	starts := append(withTranslations(bounds(ranges), s.prefixes), netip.IPv4Unspecified(), netip.IPv6Unspecified(), afterMapped)
	if len(entries) == 0 || slices.ContainsFunc(entries, func(e allowlist.Entry) bool { return e.Name() != "" }) {
		return sorted(append(starts, s.starts...)) // a posture or a keyword
	}
	for _, prefix := range s.prefixes {
		starts = append(starts, prefix.Addr(), netipx.PrefixLastIP(prefix).Next())
		for _, r := range ranges[:len(entries)] {
			if r.From().Is4() {
				last := nat64.EmbedPrefix(prefix, netip.PrefixFrom(r.To(), 32))
				ranges = append(ranges, netipx.IPRangeFrom(nat64.Embed(prefix, r.From()), netipx.PrefixLastIP(last)))
			}
		}
	}
	for _, r := range NewAddrSet(ranges...) {
		starts = append(starts, within(s.starts, r)...)
	}
	return sorted(starts)
}

// withReservedByte returns the addresses whose bits 64 to 71 are not zero, in each
// /64 under a short NAT64 prefix of which addrs has no more than that. A translator may
// ignore those bits, so they could lead to the IPv4 addresses of the rest of the /64.
func (s *Sets) withReservedByte(addrs AddrSet) AddrSet {
	const bits = 8 * nat64.ReservedByte
	var ranges []netipx.IPRange
	var longer AddrSet // the /96 prefixes, which come first and have no reserved byte
	for _, prefix := range s.prefixes {
		if !nat64.HasSuffix(prefix) {
			longer = append(longer, netipx.RangeOfPrefix(prefix))
			continue
		}
		for _, block := range addrs.Intersect(PrefixSet(prefix)).Prefixes() {
			if whole := netip.PrefixFrom(block.Addr(), bits).Masked(); block.Bits() >= bits {
				lastWithZeroByte := netipx.PrefixLastIP(netip.PrefixFrom(whole.Addr(), bits+8))
				ranges = append(ranges, netipx.IPRangeFrom(lastWithZeroByte.Next(), netipx.PrefixLastIP(whole)))
			}
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	return NewAddrSet(ranges...).Minus(NewAddrSet(longer...))
}

// AlwaysDenied returns the addresses that Deny refuses with entries for every port.
func (s *Sets) AlwaysDenied() AddrSet { return s.deny.here }

// Undenied removes the denied addresses from addrs, and yields what is left on each part
// of ports. The same pointer may be yielded more than once, and its set is never empty.
func (s *Sets) Undenied(addrs AddrSet, ports portset.Set) iter.Seq2[*AddrSet, portset.Set] {
	return func(yield func(*AddrSet, portset.Set) bool) {
		s.deny.subtract(&remainder{addrs: addrs}, ports, yield)
	}
}

// Outside yields the addresses that no group has, on each part of ports, as [Sets.Undenied] does.
func Outside(groups []Group, ports portset.Set) iter.Seq2[*AddrSet, portset.Set] {
	return (&Sets{deny: newDenyTree(portset.All, groups)}).Undenied(AllAddrs, ports)
}

// A denyTree is a segment tree over ports, so that Deny can be subtracted from many
// sets without reading all of it each time. The root stands for all ports, and
// each child for half of its parent's. A Group is stored in the highest nodes
// that its ports cover completely, so the addresses denied on one port are
// those on the path from the root to that port.
type denyTree struct {
	ports     portset.Range
	here      AddrSet   // denied on all of ports
	below     AddrSet   // stored in the nodes below this one
	low, high *denyTree // nil if nothing is stored below
}

func newDenyTree(ports portset.Range, groups []Group) *denyTree {
	middle := ports.First + (ports.Last-ports.First)/2
	var here []netipx.IPRange
	var low, high []Group
	for _, g := range groups {
		if g.Ports.First <= ports.First && ports.Last <= g.Ports.Last {
			here = append(here, g.Addrs...)
			continue
		}
		if g.Ports.First <= middle {
			low = append(low, g)
		}
		if g.Ports.Last > middle {
			high = append(high, g)
		}
	}
	t := &denyTree{ports: ports, here: NewAddrSet(here...)}
	if len(low)+len(high) > 0 {
		t.low = newDenyTree(portset.Range{First: ports.First, Last: middle}, low)
		t.high = newDenyTree(portset.Range{First: middle + 1, Last: ports.Last}, high)
		t.below = t.low.here.Union(t.low.below).Union(t.high.here.Union(t.high.below))
	}
	return t
}

// subtract is Sets.Undenied for the ports of t. It reports false if yield did.
func (t *denyTree) subtract(from *remainder, ports portset.Set, yield func(*AddrSet, portset.Set) bool) bool {
	if ports = ports.Intersect(portset.Set{t.ports}); len(ports) == 0 {
		return true
	}
	left := from.without(t.here)
	switch {
	case len(left.addrs) == 0:
		return true
	case !left.addrs.Overlaps(t.below):
		return yield(&left.addrs, ports)
	}
	return t.low.subtract(left, ports, yield) && t.high.subtract(left, ports, yield)
}

// A remainder is what is left of a permitted set. It remembers its subtractions,
// because Deny often has the same addresses on many ports.
type remainder struct {
	addrs   AddrSet
	smaller map[string]*remainder // by the key of the addresses that were removed
}

func (r *remainder) without(denied AddrSet) *remainder {
	removed := r.addrs.Intersect(denied)
	if len(removed) == 0 {
		return r
	}
	if r.smaller == nil {
		r.smaller = map[string]*remainder{}
	}
	key := removed.Key()
	if r.smaller[key] == nil {
		r.smaller[key] = &remainder{addrs: r.addrs.Minus(removed)}
	}
	return r.smaller[key]
}
