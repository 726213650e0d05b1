package denycode

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
)

// maxErrors is how many problems of one input are reported.
const maxErrors = 20

var errCode = errors.New("a code is a number from 400 to 599")

func validCode(code int) bool { return 400 <= code && code <= 599 }

// parseCode reads a status of three digits.
func parseCode(s string) (uint16, error) {
	code, err := strconv.ParseUint(s, 10, 16)
	if err != nil || len(s) != 3 || !validCode(int(code)) {
		return 0, errCode
	}
	return uint16(code), nil
}

// parsePrefix reads an address or a CIDR block. It masks host bits, as nginx and
// ingress-nginx do. Its error does not quote s.
func parsePrefix(s string) (netip.Prefix, error) {
	const longest = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255")
	addrText, bitsText, hasBits := strings.Cut(s, "/")
	if len(addrText) > longest {
		return netip.Prefix{}, addressError(s)
	}
	addr, err := netip.ParseAddr(addrText)
	if err != nil || addr.Zone() != "" {
		return netip.Prefix{}, addressError(s)
	}
	bits := uint64(addr.BitLen())
	if hasBits {
		if bits, err = strconv.ParseUint(bitsText, 10, 8); err != nil || int(bits) > addr.BitLen() {
			return netip.Prefix{}, fmt.Errorf(`write a prefix length from 0 to %d after the "/", and nothing else`, addr.BitLen())
		}
	}
	prefix := netip.PrefixFrom(addr, int(bits)).Masked()
	if prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
}

// addressError explains the mistake in text that does not start with an address.
func addressError(s string) error {
	s = text.Safe(s, 100)
	first, _, isRange := strings.Cut(s, "-")
	_, firstErr := netip.ParseAddr(first)
	_, portErr := netip.ParseAddrPort(s)
	dotted := "." + s
	switch {
	case isRange && firstErr == nil:
		return errors.New("write a range as CIDR blocks, such as 192.0.2.0/24")
	case strings.Contains(s, "*"):
		return errors.New("there are no wildcards; write a CIDR block, such as 192.0.2.0/24")
	case portErr == nil || strings.HasPrefix(s, "["):
		return errors.New("write the address without port or brackets")
	case strings.Contains(s, "%"):
		return errors.New("write the address without a zone")
	case strings.ContainsAny(s, "\"'“”‘’"):
		return errors.New("remove the quotes")
	}
	for digit := '0'; digit <= '9'; digit++ {
		if strings.Contains(dotted, ".0"+string(digit)) && !strings.Contains(s, ":") {
			return errors.New("remove the leading zeros, which some programs read as octal")
		}
	}
	return errors.New("not an IP address or CIDR block, such as 192.0.2.7 or 2001:db8::/32")
}

// prefixText formats a block, leaving out the "/32" or "/128" of a single address.
// nginx's geo module accepts 255.255.255.255 only in that form.
func prefixText(p netip.Prefix) string {
	if p.IsSingleIP() {
		return p.Addr().String()
	}
	return p.String()
}
