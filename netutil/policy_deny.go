package netutil

import (
	"cmp"
	"iter"
	"net/netip"

	"github.com/dialfence/dialfence/allowlist"
)

// This file has what Deny refuses, and finds out whether it covers a whole range.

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

// denyDomain returns the cluster's domain for matching Deny, which assumes the usual
// one if none is set: that can only refuse more.
func (p *Policy) denyDomain() string { return cmp.Or(p.Cluster.Domain, defaultDomain) }

// deniedName returns the entry of Deny that refuses a name. A Service is refused
// under each name that leads to it from a pod: x.ns.svc.<domain>, x.ns.svc and x.ns.
func (p *Policy) deniedName(name string, port uint16) (allowlist.Entry, bool) {
	domain := p.denyDomain()
	if e, ok := p.Deny.LookupClusterHost(name, domain, port); ok {
		return e, true
	}
	// A name that Allow lists with a trailing dot skips the search list, so it is no Service.
	if e, ok := p.Deny.LookupShortService(name, domain, port); ok && !p.Allow.Rooted(name, port) {
		return e, true
	}
	return allowlist.Entry{}, false
}

// maxDenyLookups limits the work of one denyWalk, whatever the size of Deny.
const maxDenyLookups = 256

// A denyWalk steps through a range from one entry of Deny to the next. After
// maxDenyLookups it reports that Deny does not cover the range. That answer is safe even
// if it is wrong: a name is looked up that could have been refused without a lookup, or a
// warning is left out.
type denyWalk struct {
	policy  *Policy
	lookups int
	first   allowlist.Entry // the first entry that it found
	// lastPort is the lowest last port of the entries found since it was reset. Those
	// entries match on every port from the current one up to lastPort, so the walk can
	// skip to the port after it.
	lastPort uint16
}

// found records the result of one lookup, and reports whether the walk can go on.
func (w *denyWalk) found(e allowlist.Entry, ok bool) bool {
	w.lookups++
	if !ok || w.lookups > maxDenyLookups {
		return false
	}
	if w.first.IsZero() {
		w.first = e
	}
	w.lastPort = min(w.lastPort, portsOf(e).Last)
	return true
}

// coversAddrs reports whether Deny matches every address from first to last on port.
func (w *denyWalk) coversAddrs(first, last netip.Addr, port uint16) bool {
	// A lookup of an IPv4-mapped address would find an IPv4 entry, which says nothing about the range.
	for at := first; !at.Is4In6(); {
		e, ok := w.policy.deniedAddr(netip.AddrPortFrom(at, port), w.policy.Classify(at), netip.Addr{})
		if !w.found(e, ok) {
			return false
		}
		_, end := e.Range()
		if e.Name() != "" {
			end = w.policy.classEnd(at)
		}
		if !end.Less(last) {
			return true
		}
		at = end.Next()
	}
	return false
}

// classEnd returns an address up to which all have the class of addr.
func (p *Policy) classEnd(addr netip.Addr) netip.Addr {
	if !p.Cluster.Ranges.IsZero() && Classify(addr)&(Public|Reserved) != 0 || len(p.NAT64) > 0 && addr.Is6() {
		return addr // the policy may reclassify the next one
	}
	for span := range classes.All() {
		if !span.To.Less(addr) {
			return span.To
		}
	}
	return addr
}

// coversHosts reports whether Deny matches every name or address of e on port.
func (w *denyWalk) coversHosts(e allowlist.Entry, port uint16) bool {
	if e.Name() == "" {
		first, last := e.Range()
		return w.coversAddrs(first, last, port)
	}
	denied, ok := w.policy.deniedName(sampleName(e), port)
	return w.found(denied, ok && (denied.Wildcard() || !e.Wildcard()))
}

// anyUndenied reports whether the ranges have an address that Deny leaves open on port.
func (p *Policy) anyUndenied(ranges iter.Seq2[netip.Addr, netip.Addr], port uint16) bool {
	w := denyWalk{policy: p}
	for first, last := range ranges {
		if !w.coversAddrs(first, last, port) {
			return true
		}
	}
	return false
}

// cancelledBy returns an entry of Deny if Deny covers all of e, and the zero Entry otherwise.
func (p *Policy) cancelledBy(e allowlist.Entry) allowlist.Entry {
	w, ports := denyWalk{policy: p}, portsOf(e)
	for port := ports.First; ; port = w.lastPort + 1 {
		w.lastPort = ports.Last
		if !w.coversHosts(e, port) {
			return allowlist.Entry{}
		}
		if w.lastPort == ports.Last {
			return w.first
		}
	}
}
