package policydiff

import (
	"net/netip"
	"slices"
	"sync"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

// familiarAddrs has an address of each class. They are tried first, so that examples are easy to read.
var familiarAddrs = []netip.Addr{
	netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("1.1.1.1"), netip.MustParseAddr("169.254.169.254"),
	netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("169.254.0.1"), netip.MustParseAddr("192.0.2.1"),
}

// classStarts returns the addresses at which Decide can change without any entry.
var classStarts = sync.OnceValue(func() []netip.Addr {
	starts := []netip.Addr{netip.IPv4Unspecified().Next(), netip.IPv6Unspecified().Next()}
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		starts = appendBounds(starts, class.Prefixes())
	}
	return starts
})

// appendBounds appends the first address of each run of adjacent prefixes, and the address after its last.
func appendBounds(starts []netip.Addr, prefixes []netip.Prefix) []netip.Addr {
	var end netip.Addr
	for _, prefix := range prefixes {
		if prefix.Addr() != end {
			starts = append(starts, end, prefix.Addr())
		}
		end = netipx.PrefixLastIP(prefix).Next()
	}
	return append(starts, end)
}

// representatives returns an address of each group that neither policy tells
// apart. starts has the first address of each entry, and the one after its last.
//
// Outside the NAT64 prefixes a group is a range, and its first address stands for it.
func representatives(starts []netip.Addr, policies [2]*netutil.Policy) []netip.Addr {
	starts = append(starts, classStarts()...)
	for _, p := range policies {
		if !p.Cluster.Ranges.IsZero() {
			starts = appendBounds(starts, p.ClassPrefixes(netutil.Private))
		}
	}
	prefixes := nat64.Prefixes(slices.Concat(policies[oldSide].NAT64, policies[newSide].NAT64))
	for _, prefix := range prefixes {
		starts = appendBounds(starts, []netip.Prefix{prefix})
	}
	return slices.Concat(familiarAddrs, withTranslated(sorted(starts), prefixes))
}

// sorted sorts addrs in place, and drops repeats, the zero Addr and IPv4-mapped addresses.
func sorted(addrs []netip.Addr) []netip.Addr {
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !addr.IsValid() || addr.Is4In6() })
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

// within returns the part of the sorted addrs that is in prefix.
func within(addrs []netip.Addr, prefix netip.Prefix) []netip.Addr {
	first, _ := slices.BinarySearchFunc(addrs, prefix.Addr(), netip.Addr.Compare)
	end, found := slices.BinarySearchFunc(addrs, netipx.PrefixLastIP(prefix), netip.Addr.Compare)
	if found {
		end++
	}
	return addrs[first:end]
}

// withTranslated adds the groups under the NAT64 prefixes, longest first, to the sorted starts.
//
// Under such a prefix, the decision also depends on the IPv4 address inside. So wherever
// an IPv4 group starts, a group also starts at its translation under each prefix. For a
// /96 nothing more is needed. Under a shorter prefix, well-formed addresses alternate with
// malformed ones (see nat64.Extract), so each range holds two groups, and the first
// address of both is added.
func withTranslated(starts []netip.Addr, prefixes []netip.Prefix) []netip.Addr {
	v4 := within(starts, netip.PrefixFrom(netip.IPv4Unspecified(), 0))
	addrs := slices.Grow(slices.Clone(starts), len(v4)*len(prefixes))
	for _, prefix := range prefixes {
		for _, addr := range v4 {
			addrs = append(addrs, nat64.Embed(prefix, addr))
		}
	}
	addrs = sorted(addrs)

	// The shortest comes first: its results are starts for a longer one inside it, which the other policy may use.
	for _, prefix := range slices.Backward(prefixes) {
		if !nat64.HasSuffix(prefix) {
			break
		}
		added := withReservedByte(within(starts, prefix), addrs)
		for _, start := range within(addrs, prefix) {
			added = appendBothForms(added, prefix, start)
		}
		addrs = sorted(append(addrs, added...))
	}
	return addrs
}

// appendBothForms appends the first well-formed address at or after start, and the malformed one after that.
func appendBothForms(addrs []netip.Addr, prefix netip.Prefix, start netip.Addr) []netip.Addr {
	inner, wellFormed := nat64.Extract(prefix, start)
	if wellFormed {
		return append(addrs, start.Next())
	}
	if start.As16()[nat64.ReservedByte] != 0 {
		// No later address with the same first 64 bits is well formed.
		inner, _ = nat64.Extract(prefix, netipx.PrefixLastIP(netip.PrefixFrom(start, 8*nat64.ReservedByte)))
	}
	if !inner.Next().IsValid() {
		return addrs
	}
	next := nat64.Embed(prefix, inner.Next())
	return append(addrs, next, next.Next())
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
			for _, addr := range within(addrs, block) {
				added = append(added, set(addr, value))
			}
		}
	}
	return added
}
