package host

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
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

// The limits of a name and of a label, in bytes, without the trailing dot.
const (
	MaxName  = 253
	MaxLabel = 63
)

var (
	errNameLength  = fmt.Errorf("the name is longer than %d bytes", MaxName)
	errLabelLength = fmt.Errorf("a label of the name is longer than %d bytes", MaxLabel)
	errEmptyLabel  = errors.New("the name has an empty label; remove the extra dot")
	errHyphen      = errors.New("a label of the name starts or ends with a hyphen")
	errUTF8        = errors.New("the host is not valid UTF-8")
	errIDNA        = errors.New("the host is not a valid international name; write its xn-- form")
)

// idnaProfile maps names as the WHATWG URL standard does. checkName applies the ASCII rules afterwards.
var idnaProfile = idna.New(
	idna.MapForLookup(),
	idna.Transitional(false),
	idna.StrictDomainName(false),
	idna.CheckHyphens(false),
	idna.CheckJoiners(true),
	idna.BidiRule(),
)

func toASCII(s string) (string, error) {
	if !utf8.ValidString(s) {
		return "", errUTF8
	}
	if i := strings.IndexFunc(s, isPastedPunctuation); i >= 0 {
		r, _ := utf8.DecodeRuneInString(s[i:])
		return "", fmt.Errorf("the host has the character %q (%[1]U), which no name has; remove it, or type its ASCII form", r)
	}
	// The Unicode 15.0 tables map the capital sharp s to "ss"; browsers map it to "ß", another name.
	s, err := idnaProfile.ToASCII(strings.ReplaceAll(s, "\u1e9e", "ß"))
	if err != nil {
		return "", errIDNA
	}
	return s, nil
}

// isPastedPunctuation reports the quotes, dashes and commas that come with pasted text.
// IDNA would encode them into some other name, and a deny entry would match nothing.
func isPastedPunctuation(r rune) bool {
	const (
		mapped  = "\u3002\uff0e\uff61\uff0d\uff3f"       // IDNA maps these to . - _
		letters = "\u00b7\u0375\u05f3\u05f4\u0f0b\u30fb" // part of words in some languages
	)
	return r >= utf8.RuneSelf && unicode.In(r, unicode.P, unicode.Sm, unicode.Sk) && !strings.ContainsRune(mapped+letters, r)
}

// checkName reports why name, which is ASCII and has no trailing dot, is not a DNS name.
func checkName(name string) error {
	if len(name) > MaxName {
		return errNameLength
	}
	for i := range len(name) {
		if c := name[i]; !inLabel[c] && c != '.' {
			return fmt.Errorf("the host has the character %q; a name has only letters, digits, '-', '_' and '.'", c)
		}
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		switch {
		case last == "":
			return errEmptyLabel
		case len(last) > MaxLabel:
			return errLabelLength
		case last[0] == '-' || last[len(last)-1] == '-':
			return errHyphen
		}
	}
	if isNumber(last) {
		return errNumeric
	}
	return nil
}

// isNumber reports whether a label that is not empty is a number in decimal or hex.
func isNumber(label string) bool {
	if !isDigit(label[0]) {
		return false
	}
	if len(label) >= 2 && label[0] == '0' && label[1]|0x20 == 'x' {
		return strings.TrimLeft(label[2:], "0123456789abcdefABCDEF") == ""
	}
	return strings.TrimLeft(label, "0123456789") == ""
}

// inLabel says which bytes a label may have.
var inLabel = func() (table [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-" {
		table[c] = true
	}
	return table
}()

// IsName reports whether s is an ASCII name that Parse accepts. It is the fast
// path of the matchers, and never allocates; for other text they call Parse.
func IsName(s string) bool {
	s = strings.TrimSuffix(s, ".")
	if s == "" || len(s) > MaxName {
		return false
	}
	start := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case inLabel[c]:
		case c != '.' || !isLabel(s[start:i]):
			return false
		default:
			start = i + 1
		}
	}
	return isLabel(s[start:]) && !isNumber(s[start:])
}

func isLabel(label string) bool {
	return label != "" && len(label) <= MaxLabel && label[0] != '-' && label[len(label)-1] != '-'
}

// A Target is a host and a port.
type Target struct {
	Host
	Port uint16
}

// String returns the canonical "host:port", with the trailing dot if the name had one.
func (t Target) String() string {
	h := t.Host.String()
	if t.Rooted {
		h += "."
	}
	return net.JoinHostPort(h, strconv.Itoa(int(t.Port)))
}

var (
	errPort         = errors.New("the port must be a number from 1 to 65535, in plain digits without a leading zero")
	errScheme       = errors.New("this is a URL; write host:port without a scheme or path")
	errNeedBrackets = errors.New("there are too many colons; write host:port, with an IPv6 address in brackets as in [::1]:443")
	errBracketed    = errors.New("brackets belong only around an IPv6 address, as in [::1]:443")
)

// The errors that other parsers of a target recognize or repeat.
var (
	ErrNoPort        = errors.New("the port is missing; write host:port")
	ErrNoDefaultPort = errors.New("the URL's scheme has no default port; write scheme://host:port")
	ErrUserInfo      = errors.New("user info (user:password@) is not allowed")
)

// ParsePort reads a port: 1 to 65535 in plain digits, without sign or leading zero.
func ParsePort(s string) (uint16, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || s[0] == '0' {
		return 0, errPort
	}
	return uint16(port), nil
}

// ParseTarget reads "host:port", with an IPv6 address in brackets.
func ParseTarget(s string) (Target, error) {
	switch {
	case strings.Contains(s, "://"):
		return Target{}, errScheme
	case strings.Contains(s, "@"):
		return Target{}, ErrUserInfo
	}
	return ParseAuthority(s, 0)
}

// ParseAuthority reads "host:port", or "host" if there is a default port.
func ParseAuthority(s string, defaultPort uint16) (Target, error) {
	hostText, portText, hasPort := s, "", false
	if i := strings.LastIndexByte(s, ':'); i >= 0 && !strings.HasSuffix(s, "]") {
		hostText, portText, hasPort = s[:i], s[i+1:], true
	}
	inner, bracketed := strings.CutPrefix(hostText, "[")
	isIPv6 := strings.Contains(inner, ":")
	if bracketed {
		if inner, bracketed = strings.CutSuffix(inner, "]"); !bracketed || !isIPv6 {
			return Target{}, errBracketed
		}
	} else if isIPv6 {
		return Target{}, errNeedBrackets
	}

	h, err := Parse(inner)
	switch {
	case err != nil:
		return Target{}, err
	case !hasPort && defaultPort == 0:
		return Target{}, ErrNoPort
	case !hasPort:
		return Target{h, defaultPort}, nil
	}
	port, err := ParsePort(portText)
	if err != nil {
		return Target{}, err
	}
	return Target{h, port}, nil
}
