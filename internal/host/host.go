package host

import (
	"errors"
	"net/netip"
	"strings"
	"unicode/utf8"
)

// maxText limits the text of a host before IDNA mapping, which can shrink it.
const maxText = 4 * MaxName

// A Host is a DNS name or an address. Exactly one of Name and Addr is set.
type Host struct {
	Name   string     // lower-case ASCII, without a trailing dot
	Rooted bool       // the name was written with a trailing dot
	Addr   netip.Addr // never IPv4-mapped, never with a zone
}

// String returns the canonical text, without brackets or trailing dot.
func (h Host) String() string {
	if h.Name != "" {
		return h.Name
	}
	return h.Addr.String()
}

var (
	errEmpty    = errors.New("the host is empty")
	errZone     = errors.New("an IPv6 zone is not allowed; remove the % and what follows it")
	errIPv6     = errors.New("the host has a colon but is not an IPv6 address")
	errBrackets = errors.New("brackets belong only around an IPv6 address that has a port")

	// errNumeric reports a name whose last label is a number, which C resolvers read as an address.
	errNumeric = errors.New("the host ends in a number but is not an IPv4 address; write four decimal numbers from 0 to 255 without leading zeros")
)

// Parse reads an IPv4 address in dotted decimal, an IPv6 address without
// brackets, or a DNS name. A Unicode name becomes its xn-- form.
func Parse(s string) (Host, error) {
	switch {
	case s == "":
		return Host{}, errEmpty
	case len(s) > maxText:
		return Host{}, errNameLength
	case strings.ContainsAny(s, "[]"):
		return Host{}, errBrackets
	case strings.Contains(s, ":"):
		return parseIPv6(s)
	case isDigit(s[0]) && isDigit(s[len(s)-1]):
		if addr, err := netip.ParseAddr(s); err == nil {
			return Host{Addr: addr}, nil
		}
	}

	if !IsASCII(s) {
		var err error
		if s, err = toASCII(s); err != nil {
			return Host{}, err
		}
	}
	name, rooted := strings.CutSuffix(s, ".")
	if err := checkName(name); err != nil {
		return Host{}, err
	}
	return Host{Name: strings.ToLower(name), Rooted: rooted}, nil
}

func parseIPv6(s string) (Host, error) {
	if strings.Contains(s, "%") {
		return Host{}, errZone
	}
	addr, err := netip.ParseAddr(s)
	if err != nil {
		return Host{}, errIPv6
	}
	return Host{Addr: addr.Unmap()}, nil
}

// Normalize returns the form in which addresses are compared: without a zone,
// and IPv4 for an IPv4-mapped address.
func Normalize(addr netip.Addr) netip.Addr {
	return addr.WithZone("").Unmap()
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// IsASCII reports whether s needs no IDNA mapping.
func IsASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
