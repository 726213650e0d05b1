package netutil

// This file has what Deny refuses, and finds out whether it covers a whole range.

import (
	"cmp"
	"net/netip"

	"github.com/dialfence/dialfence/allowlist"
)

// deniedAddr returns the entry of Deny that refuses an address of this class.
// inner is the IPv4 address inside a NAT64 address, or the zero Addr.
func (p *Policy) deniedAddr(addr netip.AddrPort, class Class, inner netip.Addr) (allowlist.Entry, bool) {
	if e, ok := p.Deny.LookupAddr(addr); ok {
		return e, true
	}
	for keyword, e := range p.Deny.Keywords() {
		denied := keywordClasses(keyword, e, addr.Port())
		// Whoever denies "link-local" means 169.254.169.254 too.
		if class&denied != 0 || class == Metadata && blockClass(addr.Addr())&denied != 0 {
			return e, true
		}
	}
	if !inner.IsValid() {
		return allowlist.Entry{}, false
	}
	return p.deniedAddr(netip.AddrPortFrom(inner, addr.Port()), p.Classify(inner), netip.Addr{})
}

// keywordClasses returns the classes that a keyword entry stands for on port.
func keywordClasses(keyword string, e allowlist.Entry, port uint16) Class {
	if !portsOf(e).Contains(port) {
		return 0
	}
	return keywords[keyword].classes
}

// keywords has the meaning in Deny of each word of [allowlist.List.Keywords],
// and what to write in its place in a list that permits.
var keywords = map[string]struct {
	classes Class
	fix     string
}{
	"private":   {Private, "list the ranges, such as 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 and fc00::/7, or choose a posture"},
	"public":    {Public, "choose a posture: PublicOnly reaches public addresses, and AllowlistOnly only listed ones"},
	"loopback":  {Loopback, "write 127.0.0.0/8 and ::1"},
	"linklocal": {LinkLocal, "write 169.254.0.0/16 and fe80::/10"},
	"metadata":  {Metadata, "list the addresses"},
	"reserved":  {Reserved, "list the addresses"},
	"all":       {everyClass, "write 0.0.0.0/0 and ::/0 for every address, or choose a posture"},
	"none":      {0, "leave the list empty"},
}

// deniedName returns the entry of Deny that refuses a name. A Service is refused
// under each name that leads to it from a pod: x.ns.svc.<domain>, x.ns.svc and x.ns.
func (p *Policy) deniedName(name string, port uint16) (allowlist.Entry, bool) {
	domain := cmp.Or(p.Cluster.Domain, defaultDomain)
	if e, ok := p.Deny.LookupClusterHost(name, domain, port); ok {
		return e, true
	}
	// A name that Allow lists with a trailing dot skips the search list, so it is no Service.
	if e, ok := p.Deny.LookupShortService(name, domain, port); ok && !p.Allow.Rooted(name, port) {
		return e, true
	}
	return allowlist.Entry{}, false
}
