// Package noproxy parses NO_PROXY, the list of hosts that bypass a proxy.
//
// It reads the list as net/http does, except that it ignores a name's trailing
// dot, and a name that no allowlist.List can hold, such as a mistyped address. Unlike
// golang.org/x/net/http/httpproxy it exposes the parsed items, from which netpol
// derives the destinations that a Dialer connects to directly.
package noproxy

import (
	"net"
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

// A List is a parsed NO_PROXY value. The zero List matches nothing.
type List struct {
	All   bool           // the list has "*", which matches every host
	Hosts allowlist.List // its other items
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
		_ = l.Hosts.Set(block.String()) // String gives the IPv4 form of an IPv4-mapped block
		return
	}
	item, ports, ok := cutPort(item)
	if !ok {
		return
	}
	domain, belowOnly := strings.CutPrefix(item, "*.")
	if !belowOnly {
		domain, belowOnly = strings.CutPrefix(item, ".")
	}
	h, err := host.Parse(domain)
	if err != nil {
		return
	}
	if h.Name != "" {
		_ = l.Hosts.Set("*." + h.Name + ":" + ports)
	}
	if !belowOnly {
		_ = l.Hosts.Set(net.JoinHostPort(h.String(), ports))
	}
}

// cutPort removes the optional port from an item, and returns the ports for its
// entries. ok is false if the port is malformed.
func cutPort(item string) (rest, ports string, ok bool) {
	const anyPort = "1-65535" // without ports, a List refuses names such as "any"
	rest, port, err := net.SplitHostPort(item)
	switch {
	case err != nil:
		return item, anyPort, true
	case port == "":
		return rest, anyPort, true
	}
	_, err = host.ParsePort(port)
	return rest, port, err == nil
}

// MatchName reports whether the list covers a name.
func (l List) MatchName(name string, port uint16) bool { return l.All || l.Hosts.MatchHost(name, port) }

// MatchAddr reports whether the list covers an address.
func (l List) MatchAddr(addr netip.AddrPort) bool { return l.All || l.Hosts.MatchAddr(addr) }
