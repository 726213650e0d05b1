package netutil_test

// This file has slow, obvious versions of Classify and Decide. They share no
// code with the fast ones, and scan the entries of a list.

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

const metadataAddrs = `169.254.169.254 fd00:ec2::254 169.254.170.2 169.254.170.23 fd00:ec2::23 168.63.129.16 100.100.100.200
	fd00:c1::a9fe:a9fe fe80::a9fe:a9fe 169.254.42.42 fd00:42::42 fd00:a9fe:a9fe::1 fd20:ce::254 192.0.0.192 169.254.0.23
	100.96.0.96 100.80.80.80 fd00:100::100:200 169.254.169.252`

var (
	wellKnown    = netip.MustParsePrefix("64:ff9b::/96")
	slowMetadata = strings.Fields(metadataAddrs)
	slowPrivate  = prefixes("100.64.0.0/10", "fec0::/10", "34.118.224.0/20", "2600:2d00:0:4::/64", "161.26.0.0/16", "166.8.0.0/14")
	slowAnycast  = prefixes("192.0.0.9/32", "192.0.0.10/32", "2001:1::1/128", "2001:1::2/127", "2001:3::/32", "2001:4:112::/48", "2001:20::/27")
	slowSpecial  = prefixes("0.0.0.0/8", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24",
		"203.0.113.0/24", "240.0.0.0/4", "::/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20", "4000::/2", "8000::/1")
)

func within(addr netip.Addr, ps []netip.Prefix) bool {
	return slices.ContainsFunc(ps, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func slowClassify(addr netip.Addr) netutil.Class {
	addr = addr.Unmap().WithZone("")
	switch {
	case wellKnown.Contains(addr):
		if class := slowClassify(slowInner(addr, 96)); class == netutil.Public || class == netutil.Metadata {
			return class
		}
		return netutil.Reserved
	case slices.Contains(slowMetadata, addr.String()):
		return netutil.Metadata
	case addr.IsLoopback():
		return netutil.Loopback
	case addr.IsLinkLocalUnicast():
		return netutil.LinkLocal
	case addr.IsPrivate() || within(addr, slowPrivate):
		return netutil.Private
	case within(addr, slowAnycast) || addr.IsGlobalUnicast() && !within(addr, slowSpecial):
		return netutil.Public
	}
	return netutil.Reserved
}

func slowClusterClass(p *netutil.Policy, addr netip.Addr) netutil.Class {
	class := slowClassify(addr)
	unicast := !addr.IsMulticast() && addr.String() != "255.255.255.255"
	if (class == netutil.Public || class == netutil.Reserved) && unicast && scan(0, hasAddr(addr, false), p.Cluster.Ranges) {
		return netutil.Private
	}
	return class
}

// rfc6052 gives, by prefix length, the bytes that hold the IPv4 address.
var rfc6052 = map[int][4]int{32: {4, 5, 6, 7}, 40: {5, 6, 7, 9}, 48: {6, 7, 9, 10}, 56: {7, 9, 10, 11}, 64: {9, 10, 11, 12}, 96: {12, 13, 14, 15}}

func slowInner(addr netip.Addr, bits int) netip.Addr {
	b, at := addr.As16(), rfc6052[bits]
	return netip.AddrFrom4([4]byte{b[at[0]], b[at[1]], b[at[2]], b[at[3]]})
}

func embed(prefix netip.Prefix, v4 netip.Addr) netip.Addr {
	b := prefix.Addr().As16()
	for i, at := range rfc6052[prefix.Bits()] {
		b[at] = v4.As4()[i]
	}
	return netip.AddrFrom16(b)
}

// slowTranslate returns the address that is checked, the forms that Deny sees, and the class.
func slowTranslate(p *netutil.Policy, addr netip.Addr) (netip.Addr, []netip.Addr, netutil.Class) {
	var longest netip.Prefix
	for _, prefix := range append([]netip.Prefix{wellKnown}, p.NAT64...) {
		if prefix.Contains(addr) && prefix.Bits() > longest.Bits() {
			longest = prefix
		}
	}
	if !longest.IsValid() || slices.Contains(slowMetadata, addr.String()) {
		return addr, []netip.Addr{addr}, slowClusterClass(p, addr)
	}
	inner := slowInner(addr, longest.Bits())
	class, both := slowClusterClass(p, inner), []netip.Addr{addr, inner}
	translated := slowClassify(inner) == netutil.Public || class == netutil.Private && slices.Contains(p.NAT64, longest)
	if class == netutil.Metadata || translated && addr == embed(longest, inner) {
		return inner, both, class
	}
	return addr, both, netutil.Reserved
}

func scan(port uint16, match func(allowlist.Entry) bool, lists ...allowlist.List) bool {
	for _, l := range lists {
		for e := range l.All() {
			if first, last := e.Ports(); first <= port && port <= last && match(e) {
				return true
			}
		}
	}
	return false
}

func hasName(name, domain string) func(allowlist.Entry) bool {
	spellings := []string{name}
	if domain != "" && strings.HasSuffix(name, ".svc") {
		spellings = append(spellings, name+"."+domain)
	} else if domain != "" && strings.HasSuffix(name, ".svc."+domain) {
		spellings = append(spellings, strings.TrimSuffix(name, "."+domain))
	}
	return func(e allowlist.Entry) bool {
		return e.Name() != "" && slices.ContainsFunc(spellings, func(name string) bool {
			return e.Wildcard() && strings.HasSuffix(name, "."+e.Name()) || !e.Wildcard() && name == e.Name()
		})
	}
}

func hasAddr(addr netip.Addr, alone bool) func(allowlist.Entry) bool {
	return func(e allowlist.Entry) bool {
		first, last := e.Range()
		return first.IsValid() && first.Compare(addr) <= 0 && addr.Compare(last) <= 0 && (first == last || !alone)
	}
}

var slowKeywords = map[string]netutil.Class{"private": netutil.Private, "external": netutil.Public, "link-local": netutil.LinkLocal, "everything": 63}

func slowDeniedClass(p *netutil.Policy, port uint16, classes netutil.Class, forms []netip.Addr) bool {
	inner := forms[len(forms)-1]
	if len(forms) > 1 {
		classes |= slowClusterClass(p, inner)
	}
	for _, addr := range forms {
		if classes&netutil.Metadata != 0 {
			classes |= slowClassify(addr.Prev()) // no metadata address starts its block
		}
	}
	return scan(port, func(e allowlist.Entry) bool {
		return !strings.Contains(e.String(), ".") && slowKeywords[e.Name()]&classes != 0
	}, p.Deny)
}

func slowDeniedName(p *netutil.Policy, port uint16, name string) bool {
	domain := cmp.Or(p.Cluster.Domain, "cluster.local")
	namespace := name[strings.LastIndex(name, ".")+1:]
	short := func(e allowlist.Entry) bool {
		return name != "" && strings.Contains("."+e.Name()+".", "."+namespace+".svc.") && hasName(name+".svc", domain)(e)
	}
	return scan(port, hasName(name, domain), p.Deny) || scan(port, short, p.Deny) && !p.Allow.Rooted(name, port)
}

// slowDecide checks an address of a canonical name, or for "".
func slowDecide(p *netutil.Policy, scope, name string, ap netip.AddrPort) (allowed, listed bool) {
	addr, port := ap.Addr().Unmap().WithZone(""), ap.Port()
	if !addr.IsValid() || addr.IsUnspecified() || port == 0 {
		return false, false
	}
	effective, forms, class := slowTranslate(p, addr)
	named := scan(port, hasName(name, p.Cluster.Domain), p.Allow, p.Scopes[scope])
	denied := slices.ContainsFunc(forms, func(a netip.Addr) bool { return scan(port, hasAddr(a, false), p.Deny) })
	if denied || slowDeniedClass(p, port, class, forms) || slowDeniedName(p, port, name) || name != "" && !named && p.Posture.ListedNamesOnly {
		return false, false
	}
	if scan(port, hasAddr(effective, class == netutil.Metadata), p.Allow, p.Scopes[scope]) {
		return true, true
	}
	reaches := class&p.Posture.Named != 0
	if p.NamesWithin != nil {
		reaches = class != netutil.Metadata && scan(port, hasAddr(effective, false), *p.NamesWithin)
	}
	if named && (reaches || name == "localhost" && class == netutil.Loopback) {
		return true, true
	}
	return class&p.Posture.Unlisted != 0 && (len(p.UnlistedPorts) == 0 || slices.Contains(p.UnlistedPorts, port)), false
}
