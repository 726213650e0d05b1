package netutil

import (
	"errors"
	"net/netip"
)

// wellKnownNAT64 is the translation prefix that needs no declaring (RFC 6052).
var wellKnownNAT64 = netip.MustParsePrefix("64:ff9b::/96")

// The classes of IPv4 address that a prefix translates. Loopback and link-local
// are never among them, since the translator's are not ours.
const (
	wellKnownClasses = Public | Metadata
	declaredClasses  = wellKnownClasses | Private
)

// reservedOctet is the byte of a translated address that holds no part of the IPv4 address.
const reservedOctet = 8

func embedWellKnown(v4 netip.Addr) netip.Addr {
	b := wellKnownNAT64.Addr().As16()
	copy(b[12:], v4.AsSlice())
	return netip.AddrFrom16(b)
}

// translate applies NAT64 to an IPv6 address whose class, by Classify, is plain.
// inner is the IPv4 address inside it, if it is under a translation prefix.
// ok says that it is judged as that address; class holds either way.
func (p *Policy) translate(addr netip.Addr, plain Class) (inner netip.Addr, class Class, ok bool) {
	bits, translates := -1, declaredClasses
	for _, prefix := range p.NAT64 {
		if prefix.Contains(addr) {
			bits = max(bits, prefix.Bits())
		}
	}
	if bits < wellKnownNAT64.Bits() && wellKnownNAT64.Contains(addr) {
		bits, translates = wellKnownNAT64.Bits(), wellKnownClasses
	} else if bits < 0 || plain == Metadata && !wellKnownNAT64.Contains(addr) {
		return netip.Addr{}, plain, false
	}
	if !validNAT64Length(bits) {
		return netip.Addr{}, Reserved, false
	}

	b := addr.As16()
	var v4 [4]byte
	for i, at := 0, bits/8; i < len(v4); i, at = i+1, at+1 {
		if at == reservedOctet {
			at++
		}
		v4[i] = b[at]
	}
	inner = netip.AddrFrom4(v4)
	class = Classify(inner)
	// Translators differ on an address whose reserved octet is set, so it is only trusted to be dangerous.
	if wellFormed := bits == 96 || b[reservedOctet] == 0; class == Metadata || class&translates != 0 && wellFormed {
		return inner, class, true
	}
	return inner, Reserved, false
}

func validNAT64Length(bits int) bool {
	return bits == 96 || bits%8 == 0 && 32 <= bits && bits <= 64
}

func validateNAT64(p netip.Prefix) error {
	switch addr := p.Addr(); {
	case !p.IsValid() || !addr.Is6() || addr.Is4In6():
		return errors.New("it must be an IPv6 prefix")
	case !validNAT64Length(p.Bits()):
		return errors.New("its length must be 32, 40, 48, 56, 64 or 96 (RFC 6052)")
	case p != p.Masked():
		return errors.New("host bits are set; write " + p.Masked().String())
	case !addr.IsGlobalUnicast():
		return errors.New("it must be a unicast prefix that can be routed")
	}
	return nil
}
