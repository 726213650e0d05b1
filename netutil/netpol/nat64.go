package netpol

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

var (
	metadata = prefixSet(netutil.Metadata.Prefixes()...)

	// wellKnownTranslates is what 64:ff9b::/96 translates unless a policy declares it.
	wellKnownTranslates = prefixSet((netutil.Public | netutil.Metadata).Prefixes()...).intersect(allIPv4)
)

// translators are the NAT64 prefixes of a policy, the well-known one included.
//
// A Dialer treats an address under one of them as the IPv4 address inside it.
// A network policy sees only the IPv6 packet, so it needs those forms spelled out.
type translators []translator

type translator struct {
	prefix       netip.Prefix
	region       addrSet // the part of prefix that no longer prefix takes
	translated   addrSet // the IPv4 addresses that keep their identity under prefix
	untranslated addrSet // the other IPv4 addresses, which are Reserved under it
}

func newTranslators(policy *netutil.Policy) translators {
	declaredTranslates := wellKnownTranslates.union(prefixSet(policy.ClassPrefixes(netutil.Private)...)).intersect(allIPv4)
	// The IPv6 metadata addresses keep their class under any prefix.
	taken := metadata.minus(prefixSet(nat64.WellKnown))

	var all translators
	for _, prefix := range nat64.Prefixes(policy.NAT64) {
		translated := wellKnownTranslates
		if slices.Contains(policy.NAT64, prefix) {
			translated = declaredTranslates
		}
		region := prefixSet(prefix).minus(taken)
		all = append(all, translator{prefix, region, translated, allIPv4.minus(translated)})
		taken = taken.union(region)
	}
	return all
}

// permittedDestinations returns the destinations of the packets that g permits.
//
// Under a prefix shorter than /96 the result is wider than Decide: its blocks
// include addresses whose suffix or reserved byte is not zero. A CIDR block
// cannot fix bits that come after the ones that vary.
func (all translators) permittedDestinations(g grant) addrSet {
	destinations := g.addrs
	for _, t := range all {
		underPrefix := t.embed(g.addrs.intersect(t.translated))
		if g.ifReserved.overlaps(t.region) {
			underPrefix = underPrefix.union(t.embed(t.untranslated).intersect(g.ifReserved))
		}
		destinations = destinations.minus(t.region).union(underPrefix.intersect(t.region))
	}
	return destinations
}

// deniedDestinations returns denied together with its NAT64 forms.
func (all translators) deniedDestinations(denied addrSet) addrSet {
	v4 := denied.intersect(allIPv4)
	for _, t := range all {
		denied = denied.union(t.embed(v4).union(t.withReservedByte(v4)).intersect(t.region))
	}
	return denied
}

// embed returns the blocks under t's prefix for a set of IPv4 addresses.
func (t translator) embed(v4 addrSet) addrSet {
	blocks := v4.prefixes()
	for i, p := range blocks {
		blocks[i] = nat64.EmbedPrefix(t.prefix, p)
	}
	return prefixSet(blocks...)
}

// withReservedByte returns the forms of v4 that embed leaves out because bits 64
// to 71 are not zero. A wide permitted block includes them, and a translator may
// ignore those bits, so Deny has to remove them too.
func (t translator) withReservedByte(v4 addrSet) addrSet {
	if !nat64.HasSuffix(t.prefix) {
		return nil
	}
	var ranges []netipx.IPRange
	for _, p := range v4.prefixes() {
		if block := nat64.EmbedPrefix(t.prefix, p); block.Bits() > 64 {
			lastWithZeroByte := netipx.PrefixLastIP(netip.PrefixFrom(block.Addr(), 72))
			last := netipx.PrefixLastIP(netip.PrefixFrom(block.Addr(), 64))
			ranges = append(ranges, netipx.IPRangeFrom(lastWithZeroByte.Next(), last))
		}
	}
	return newAddrSet(ranges...)
}
