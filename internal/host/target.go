package host

import (
	"errors"
	"net"
	"strconv"
	"strings"
)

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
	errNoPort       = errors.New("the port is missing; write host:port")
	errScheme       = errors.New("this is a URL; write host:port without a scheme or path")
	errUserInfo     = errors.New("user info (user:password@) is not allowed")
	errNeedBrackets = errors.New("there are too many colons; write host:port, with an IPv6 address in brackets as in [::1]:443")
	errBracketed    = errors.New("brackets belong only around an IPv6 address, as in [::1]:443")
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
		return Target{}, errUserInfo
	}
	return parseAuthority(s, 0)
}

// parseAuthority reads "host:port", or "host" if there is a default port.
func parseAuthority(s string, defaultPort uint16) (Target, error) {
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
		return Target{}, errNoPort
	case !hasPort:
		return Target{h, defaultPort}, nil
	}
	port, err := ParsePort(portText)
	if err != nil {
		return Target{}, err
	}
	return Target{h, port}, nil
}
