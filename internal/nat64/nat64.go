// Package nat64 converts between IPv4 addresses and the IPv6 addresses that a
// NAT64 translator maps to them (RFC 6052).
//
// The IPv4 address follows the translation prefix, but skips byte 8, which is
// reserved. The bytes after it are the suffix. This is 192.0.2.33 (c0 00 02 21)
// under 2001:db8:122::/48:
//
//	20 01 0d b8 01 22 | c0 00 | 00       | 02 21 | 00 00 00 00 00
//	prefix            | IPv4  | reserved | IPv4  | suffix
//
// Under a /96 prefix the IPv4 address is the last four bytes, and there is
// neither a reserved byte nor a suffix.
package nat64

import (
	"errors"
	"net/netip"
	"slices"
)

// WellKnown is the translation prefix that applies without being declared.
var WellKnown = netip.MustParsePrefix("64:ff9b::/96")

// ReservedByte is the index of the byte that holds no part of the IPv4 address.
const ReservedByte = 8

// Validate reports why prefix cannot be a translation prefix.
func Validate(prefix netip.Prefix) error {
	switch addr := prefix.Addr(); {
	case !prefix.IsValid() || !addr.Is6() || addr.Is4In6():
		return errors.New("it must be an IPv6 prefix")
	case !ValidLength(prefix):
		return errors.New("its length must be 32, 40, 48, 56, 64 or 96 (RFC 6052)")
	case prefix != prefix.Masked():
		return errors.New("host bits are set; write " + prefix.Masked().String())
	case !addr.IsGlobalUnicast():
		return errors.New("it must be a unicast prefix that can be routed")
	}
	return nil
}

// ValidLength reports whether RFC 6052 has a layout for the length of prefix.
// [Extract], [Embed] and [EmbedPrefix] take only such prefixes.
func ValidLength(prefix netip.Prefix) bool {
	bits := prefix.Bits()
	return bits == 96 || bits%8 == 0 && 32 <= bits && bits <= 64
}

// HasSuffix reports whether addresses under prefix have a suffix, which is so
// for every length but 96. The well-formed addresses for a block of IPv4
// addresses are then not one IPv6 block.
func HasSuffix(prefix netip.Prefix) bool { return prefix.Bits() != 96 }

// Prefixes returns the declared prefixes and [WellKnown], each once and the
// longest first. The first that contains an address is the one that applies to it.
func Prefixes(declared []netip.Prefix) []netip.Prefix {
	prefixes := append(slices.Clone(declared), WellKnown)
	slices.SortFunc(prefixes, func(a, b netip.Prefix) int {
		if a.Bits() != b.Bits() {
			return b.Bits() - a.Bits()
		}
		return a.Addr().Compare(b.Addr())
	})
	return slices.Compact(prefixes)
}

// Match returns the longest of the declared prefixes and [WellKnown] that
// contains addr. It does not allocate.
func Match(declared []netip.Prefix, addr netip.Addr) (longest netip.Prefix, ok bool) {
	if WellKnown.Contains(addr) {
		longest = WellKnown
	}
	for _, prefix := range declared {
		if prefix.Bits() > longest.Bits() && prefix.Contains(addr) {
			longest = prefix
		}
	}
	return longest, longest.IsValid()
}

// Extract returns the IPv4 address inside addr, which is under prefix.
//
// wellFormed is false if the reserved byte or the suffix is not zero. Such an
// address may lead elsewhere: a translator may ignore those bytes, drop the
// packet, or use a longer prefix and so read another IPv4 address from it.
func Extract(prefix netip.Prefix, addr netip.Addr) (v4 netip.Addr, wellFormed bool) {
	b := addr.As16()
	var octets [4]byte
	for i, at := range positions(prefix) {
		octets[i] = b[at]
	}
	v4 = netip.AddrFrom4(octets)
	return v4, Embed(prefix, v4) == addr
}

// Embed returns the well-formed address under prefix for the IPv4 address v4.
func Embed(prefix netip.Prefix, v4 netip.Addr) netip.Addr {
	b, octets := prefix.Addr().As16(), v4.As4()
	for i, at := range positions(prefix) {
		b[at] = octets[i]
	}
	return netip.AddrFrom16(b)
}

// EmbedPrefix returns a block under prefix that holds the well-formed address
// of each IPv4 address in v4, and of no other. If [HasSuffix] is true, the block
// also holds addresses that are not well formed.
func EmbedPrefix(prefix, v4 netip.Prefix) netip.Prefix {
	bits := prefix.Bits() + v4.Bits()
	if HasSuffix(prefix) && bits >= 8*ReservedByte {
		bits += 8
	}
	return netip.PrefixFrom(Embed(prefix, v4.Addr()), bits)
}

// positions returns the indexes of the bytes that hold the IPv4 address.
func positions(prefix netip.Prefix) (indexes [4]int) {
	at := prefix.Bits() / 8
	for i := range indexes {
		if at == ReservedByte {
			at++
		}
		indexes[i] = at
		at++
	}
	return indexes
}
