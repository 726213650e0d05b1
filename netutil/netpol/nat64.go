package netpol

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/netutil"
)

var (
	wellKnownPrefix = netip.MustParsePrefix("64:ff9b::/96")

	// What a prefix translates; see netutil.Policy.NAT64.
	wellKnownTranslates = classSet(netutil.Public | netutil.Metadata).intersect(everyIPv4)
	declaredTranslates  = wellKnownTranslates.union(classSet(netutil.Private)).intersect(everyIPv4)
)

// nat64 has the translation prefixes of a policy, the well-known one included.
type nat64 []translator

type translator struct {
	prefix     netip.Prefix
	region     addrSet // the part of prefix that it decides; regions do not overlap
	translates addrSet // IPv4
}

func newNAT64(declared []netip.Prefix) nat64 {
	// The longest prefix decides, and a declared one before the well-known.
	prefixes := append(slices.Clone(declared), wellKnownPrefix)
	slices.SortStableFunc(prefixes, func(a, b netip.Prefix) int { return b.Bits() - a.Bits() })
	taken := metadata.minus(prefixSet(wellKnownPrefix)) // these keep their class under any prefix

	var n nat64
	for _, prefix := range prefixes {
		t := translator{prefix, prefixSet(prefix).minus(taken), declaredTranslates}
		if !slices.Contains(declared, prefix) {
			t.translates = wellKnownTranslates
		}
		n, taken = append(n, t), taken.union(t.region)
	}
	return n
}

// onTheWire returns the destinations of the packets that g permits and denied does not refuse.
func (n nat64) onTheWire(g grant, denied addrSet) addrSet {
	permitted := g.addrs.minus(denied)
	wire := permitted
	for _, t := range n {
		under := t.embed(permitted.intersect(t.translates))
		if g.ifReserved.OverlapsPrefix(t.prefix) {
			under = under.union(t.embed(everyIPv4.minus(t.translates).minus(denied)).intersect(g.ifReserved))
		}
		wire = wire.minus(t.region).union(under.intersect(t.region).minus(denied))
	}
	return wire
}

// embed returns the IPv6 forms of IPv4 addresses (RFC 6052).
//
// Bits 64 to 71 are reserved and skipped. A block that ends before them cannot
// also require them to be zero, as Decide does: that would take a block for each
// address. The surplus leads, if anywhere, to the same IPv4 addresses.
func (t translator) embed(v4 addrSet) addrSet {
	const reservedOctet = 8
	var b netipx.IPSetBuilder
	for _, p := range v4.Prefixes() {
		addr, at := t.prefix.Addr().As16(), t.prefix.Bits()/8
		for _, octet := range p.Addr().As4() {
			if at == reservedOctet {
				at++
			}
			addr[at] = octet
			at++
		}
		bits := t.prefix.Bits() + p.Bits()
		if t.prefix.Bits() <= 64 && bits >= 64 {
			bits += 8
		}
		b.AddPrefix(netip.PrefixFrom(netip.AddrFrom16(addr), bits))
	}
	return build(&b)
}
