package policymodel

import (
	"net/netip"
	"slices"
	"sync"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

// Addrs returns the regions of all addresses, in ascending order. The well-formed
// addresses of a region are those from its Addr up to the next region that is not Malformed.
//
// Under a NAT64 prefix shorter than /96, well-formed addresses alternate with
// malformed ones (see nat64.Extract). Each range there holds regions of both kinds.
func (m *Model) Addrs() []Region {
	starts := make([]netip.Addr, 0, 2*len(m.byAddr.intervals))
	var declared []netip.Prefix
	for _, x := range m.byAddr.intervals {
		starts = append(starts, x.First, x.Last.Next())
	}
	for _, probe := range m.Probes {
		starts, declared = append(starts, settingStarts(probe.Policy)...), append(declared, probe.Policy.NAT64...)
	}
	starts = sorted(starts)
	prefixes := nat64.Prefixes(declared)
	addrs := withTranslations(starts, prefixes)

	// The shortest comes first: its results are starts for a longer one inside it, which the other policy may use.
	for _, prefix := range slices.Backward(prefixes) {
		if !nat64.HasSuffix(prefix) {
			break
		}
		added := withReservedByte(within(starts, netipx.RangeOfPrefix(prefix)), addrs)
		for _, start := range within(addrs, netipx.RangeOfPrefix(prefix)) {
			if next := nextWellFormed(prefix, start); next.IsValid() {
				added = append(added, next, next.Next())
			}
		}
		addrs = sorted(append(addrs, added...))
	}

	regions := make([]Region, len(addrs))
	for i, addr := range addrs {
		prefix, ok := nat64.Match(declared, addr)
		regions[i] = Region{Addr: addr, Malformed: ok && nextWellFormed(prefix, addr) != addr}
	}
	return regions
}

// addrRules returns the rules that may match an address, or the IPv4 address inside it.
func (m *Model) addrRules(addr netip.Addr) []*Rule {
	forms := append(make([]netip.Addr, 0, 3), addr)
	for _, probe := range m.Probes {
		if _, inner := probe.Translation(addr); inner.IsValid() && !slices.Contains(forms, inner) {
			forms = append(forms, inner)
		}
	}
	rules := slices.Clone(m.keywords)
	for _, form := range forms {
		for found := range m.byAddr.Overlapping(form, form) {
			rules = append(rules, found.Value)
		}
	}
	return rules
}

// Translation returns the NAT64 prefix that addr is under and the IPv4 address
// inside it. They are zero if it is under none.
func (p *Probe) Translation(addr netip.Addr) (prefix netip.Prefix, inner netip.Addr) {
	prefix, ok := nat64.Match(p.Policy.NAT64, addr)
	if ok {
		inner, _ = nat64.Extract(prefix, addr)
	}
	return prefix, inner
}

// classStarts returns the addresses at which the answer can change under any policy.
var classStarts = sync.OnceValue(func() []netip.Addr {
	starts := []netip.Addr{netip.IPv4Unspecified().Next(), netip.IPv6Unspecified().Next()}
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		starts = append(starts, bounds(PrefixSet(class.Prefixes()...))...)
	}
	return starts
})

// settingStarts returns the addresses at which the answer can change under p without any entry.
func settingStarts(p *netutil.Policy) []netip.Addr {
	starts := slices.Clone(classStarts())
	if !p.Cluster.Ranges.IsZero() {
		starts = append(starts, bounds(PrefixSet(p.ClassPrefixes(netutil.Private)...))...)
	}
	for _, prefix := range nat64.Prefixes(p.NAT64) {
		starts = append(starts, bounds(PrefixSet(prefix))...)
	}
	return starts
}

// bounds returns the first address of each range, and the one after its last.
func bounds(ranges []netipx.IPRange) (starts []netip.Addr) {
	for _, r := range ranges {
		starts = append(starts, r.From(), r.To().Next())
	}
	return starts
}

// withTranslations adds to starts the form of each IPv4 one under each NAT64 prefix, and sorts them.
func withTranslations(starts []netip.Addr, prefixes []netip.Prefix) []netip.Addr {
	all := append(make([]netip.Addr, 0, len(starts)*(1+len(prefixes))), starts...)
	for _, prefix := range prefixes {
		for _, addr := range starts {
			if addr.Is4() {
				all = append(all, nat64.Embed(prefix, addr))
			}
		}
	}
	return sorted(all)
}

// sorted sorts addrs in place, and drops repeats, the zero Addr and IPv4-mapped addresses.
func sorted(addrs []netip.Addr) []netip.Addr {
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !addr.IsValid() || addr.Is4In6() })
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

// within returns the part of the sorted addrs that is in r.
func within(addrs []netip.Addr, r netipx.IPRange) []netip.Addr {
	first, _ := slices.BinarySearchFunc(addrs, r.From(), netip.Addr.Compare)
	end, found := slices.BinarySearchFunc(addrs, r.To(), netip.Addr.Compare)
	if found {
		end++
	}
	return addrs[first:end]
}

// nextWellFormed returns the first well-formed address under prefix that is not
// below start, or the zero Addr if there is none.
func nextWellFormed(prefix netip.Prefix, start netip.Addr) netip.Addr {
	inner, wellFormed := nat64.Extract(prefix, start)
	if wellFormed {
		return start
	}
	if start.As16()[nat64.ReservedByte] != 0 {
		// No later address with the same first 64 bits is well formed.
		inner, _ = nat64.Extract(prefix, netipx.PrefixLastIP(netip.PrefixFrom(start, 8*nat64.ReservedByte)))
	}
	if !inner.Next().IsValid() {
		return netip.Addr{}
	}
	return nat64.Embed(prefix, inner.Next())
}

// withReservedByte returns the extra addresses that are needed for IPv6 ranges whose first
// address has a nonzero reserved byte. Such a range begins with malformed addresses only,
// so the addresses already in addrs, whose reserved byte is zero, do not represent it.
//
// The same IPv4 addresses occur again for each value of that byte. So for each such start,
// it copies the addresses of addrs that share its first 64 bits twice: with the reserved
// byte set to that of the start, and to one more.
func withReservedByte(starts, addrs []netip.Addr) (added []netip.Addr) {
	const blockBits = 8*nat64.ReservedByte + 8
	set := func(addr netip.Addr, value byte) netip.Addr {
		b := addr.As16()
		b[nat64.ReservedByte] = value
		return netip.AddrFrom16(b)
	}
	done := map[netip.Addr]bool{}
	for _, start := range starts {
		block := netip.PrefixFrom(set(start, 0), blockBits).Masked()
		if start == block.Addr() {
			continue
		}
		value := start.As16()[nat64.ReservedByte]
		for _, value := range [2]byte{value, value + 1} {
			first := set(block.Addr(), value)
			if value == 0 || done[first] {
				continue
			}
			done[first] = true
			added = append(added, first)
			for _, addr := range within(addrs, netipx.RangeOfPrefix(block)) {
				added = append(added, set(addr, value))
			}
		}
	}
	return added
}
