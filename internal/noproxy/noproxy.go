// Package noproxy parses NO_PROXY, the list of hosts that bypass a proxy.
//
// It reads the list as net/http does, except that it ignores a name's trailing
// dot. Unlike golang.org/x/net/http/httpproxy it exposes the parsed items, from
// which netpol derives the destinations that a Dialer connects to directly.
package noproxy

import (
	"net"
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
)

// A List is a parsed NO_PROXY value. The zero List matches nothing.
type List struct {
	All      bool // the list has "*", which matches every host
	Names    []Name
	Prefixes []Prefix
}

// A Name matches every name below Domain.
type Name struct {
	Domain string // lower-case ASCII, without a leading or trailing dot
	Itself bool   // Domain matches too: "example.com", but not ".example.com" or "*.example.com"
	Port   uint16 // 0 for any port
}

// A Prefix matches IP addresses. A single address is a prefix of full length.
type Prefix struct {
	Prefix netip.Prefix // masked, and never IPv4-mapped
	Port   uint16       // 0 for any port
}

// Parse reads a comma-separated list. Like net/http, it skips malformed items.
func Parse(value string) List {
	var l List
	for item := range strings.SplitSeq(value, ",") {
		l.add(strings.TrimSpace(item))
	}
	return l
}

func (l *List) add(item string) {
	if item == "*" {
		l.All = true
		return
	}
	if _, block, err := net.ParseCIDR(item); err == nil {
		// String gives the IPv4 form of an IPv4-mapped block.
		l.Prefixes = append(l.Prefixes, Prefix{Prefix: netip.MustParsePrefix(block.String())})
		return
	}
	item, port, ok := cutPort(item)
	if !ok {
		return
	}
	domain, belowOnly := strings.CutPrefix(item, "*.")
	if !belowOnly {
		domain, belowOnly = strings.CutPrefix(item, ".")
	}
	switch h, err := host.Parse(domain); {
	case err != nil:
	case h.Name != "":
		l.Names = append(l.Names, Name{Domain: h.Name, Itself: !belowOnly, Port: port})
	case !belowOnly:
		l.Prefixes = append(l.Prefixes, Prefix{netip.PrefixFrom(h.Addr, h.Addr.BitLen()), port})
	}
}

// cutPort removes the optional port from an item. ok is false if the port is malformed.
func cutPort(item string) (rest string, port uint16, ok bool) {
	rest, portText, err := net.SplitHostPort(item)
	if err != nil {
		return item, 0, true
	}
	if portText == "" {
		return rest, 0, true
	}
	port, err = host.ParsePort(portText)
	return rest, port, err == nil
}

// MatchName reports whether the list covers a name, given in lower case and
// without a trailing dot.
func (l List) MatchName(name string, port uint16) bool {
	for _, n := range l.Names {
		rest, found := strings.CutSuffix(name, n.Domain)
		covered := found && (strings.HasSuffix(rest, ".") || rest == "" && n.Itself)
		if covered && (n.Port == 0 || n.Port == port) {
			return true
		}
	}
	return l.All
}

// MatchAddr reports whether the list covers an address, which must not be IPv4-mapped.
func (l List) MatchAddr(addr netip.AddrPort) bool {
	for _, p := range l.Prefixes {
		if p.Prefix.Contains(addr.Addr()) && (p.Port == 0 || p.Port == addr.Port()) {
			return true
		}
	}
	return l.All
}
