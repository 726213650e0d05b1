package netutil

import (
	"iter"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/localname"
)

// Decide checks one address that host resolved to; host is "" for an address
// given literally. It does no I/O, and does not allocate for an ASCII name. The
// first step that applies decides:
//
//  1. The zero address, 0.0.0.0, ::, port 0 and a malformed host are refused.
//  2. Deny matches the name, the address or its class: refused. Under
//     ListedNamesOnly, a name that Allow does not list on this port is refused too.
//  3. An address entry of Allow matches: permitted. A Metadata address needs
//     an entry for that single address.
//  4. A name entry of Allow matches, and the address is in Posture.Named, or
//     in NamesWithin if that is set: permitted. A listed "localhost" also
//     reaches Loopback.
//  5. The class is in Posture.Unlisted and the port passes UnlistedPorts: permitted.
//  6. Refused.
//
// An address that NAT64 translates is checked as the IPv4 address inside it,
// and Deny is matched against both forms. With Cluster.Domain, an entry matches
// a Service's name if it matches either spelling.
func (p *Policy) Decide(host string, addr netip.AddrPort) (d Decision) {
	p.decide(&d, allowlist.List{}, host, addr)
	return
}

// Decide is [Policy.Decide] for the scope.
func (s ScopedPolicy) Decide(host string, addr netip.AddrPort) (d Decision) {
	d.Scope = s.name
	s.rules().decide(&d, s.grant, host, addr)
	return
}

// decide fills in d. The numbers are the steps of Policy.Decide.
func (p *Policy) decide(d *Decision, grant allowlist.List, name string, addrPort netip.AddrPort) {
	addr, port := addrPort.Addr(), addrPort.Port()
	if addr.Is4In6() || addr.Zone() != "" {
		addr = host.Normalize(addr)
	}
	d.Host, d.Addr = name, netip.AddrPortFrom(addr, port)

	// The first bytes give the class of most addresses. 64:ff9b::/96 mixes
	// classes, so it always takes the slow path.
	d.Class = classByFirstBytes(addr.AsSlice())
	effective, inner := addr, netip.Addr{}
	if d.Class == 0 || len(p.NAT64) > 0 && addr.Is6() || !p.Cluster.Ranges.IsZero() {
		var translated bool
		if inner, d.Class, translated = p.translate(addr); translated {
			effective = inner
		}
	}

	// 1. Linux would connect the unspecified address to loopback.
	if port == 0 || !addr.IsValid() || addr.IsUnspecified() || name != "" && !d.normalizeHost() {
		d.Reason = ReasonInvalid
		return
	}

	// 2. Deny, and ListedNamesOnly.
	if !p.Deny.IsZero() && d.deniedBy(p.deniedAddr(d.Addr, d.Class, inner)) {
		return
	}
	var nameEntry allowlist.Entry
	if d.Host != "" {
		var ok bool
		if nameEntry, ok = p.checkName(d, grant); !ok {
			return
		}
	}

	// 3. Address entries.
	target := netip.AddrPortFrom(effective, port)
	if !p.Allow.IsZero() && d.listedBy(p.Allow.LookupAddr(target)) || !grant.IsZero() && d.listedBy(grant.LookupAddr(target)) {
		return
	}

	// 4. Name entries.
	if !nameEntry.IsZero() && p.nameReaches(d.Host, target, d.Class) {
		d.Allowed, d.Listed, d.Reason, d.Entry = true, true, ReasonNameListed, nameEntry
		return
	}

	// 5. The posture.
	if d.Class&p.unlistedClasses(port) != 0 {
		d.Allowed, d.Reason = true, ReasonPosture
		return
	}

	// 6. Refused.
	switch {
	case d.Class&p.Posture.Unlisted != 0:
		d.Reason = ReasonPort
	case d.Class == Metadata:
		d.Reason = ReasonMetadata
	case !nameEntry.IsZero() && p.NamesWithin != nil:
		d.Reason = ReasonOutsideNamesWithin
	default:
		d.Reason = ReasonClass
	}
}

// checkName takes step 2 for d.Host. It returns the entry that lists the name,
// if there is one. ok is false if it has made d a refusal.
func (p *Policy) checkName(d *Decision, grant allowlist.List) (entry allowlist.Entry, ok bool) {
	if !p.Deny.IsZero() && d.deniedBy(p.deniedName(d.Host, d.Addr.Port())) {
		return allowlist.Entry{}, false
	}
	entry, listed := p.nameEntry(grant, d.Host, d.Addr.Port())
	if !listed && p.Posture.ListedNamesOnly {
		d.Reason = ReasonNameNotListed
		return allowlist.Entry{}, false
	}
	return entry, true
}

// nameEntry returns the entry of Allow or of a scope's grant that lists a name.
func (p *Policy) nameEntry(grant allowlist.List, name string, port uint16) (allowlist.Entry, bool) {
	if e, ok := p.Allow.LookupClusterHost(name, p.Cluster.Domain, port); ok {
		return e, true
	}
	return grant.LookupClusterHost(name, p.Cluster.Domain, port)
}

// nameReaches reports whether name, if it is listed, may lead to addr.
func (p *Policy) nameReaches(name string, addr netip.AddrPort, class Class) bool {
	switch {
	case class == Loopback && isLocalhost(name):
		return true
	case p.NamesWithin != nil:
		return class != Metadata && p.NamesWithin.MatchAddr(addr)
	}
	return class&p.Posture.Named != 0
}

// unlistedClasses returns the classes that an unlisted destination may reach on port.
func (p *Policy) unlistedClasses(port uint16) Class {
	if len(p.UnlistedPorts) > 0 && !slices.Contains(p.UnlistedPorts, port) {
		return 0
	}
	return p.Posture.Unlisted
}

func isLocalhost(name string) bool {
	return strings.EqualFold(strings.TrimSuffix(name, "."), "localhost")
}

// normalizeHost makes d.Host an ASCII name, or "" if it held an address. It
// reports false if the host is malformed.
func (d *Decision) normalizeHost() bool {
	if host.IsName(d.Host) {
		return true
	}
	h, err := host.Parse(d.Host)
	if err == nil {
		d.Host = h.Name
	}
	return err == nil
}

// deniedBy makes d a refusal if a lookup in Deny found an entry.
func (d *Decision) deniedBy(e allowlist.Entry, found bool) bool {
	if found {
		d.Reason, d.Entry = ReasonDenyListed, e
	}
	return found
}

// listedBy makes d permit if a lookup in Allow found an entry that opens the address.
func (d *Decision) listedBy(e allowlist.Entry, found bool) bool {
	if !found {
		return false
	}
	if first, last := e.Range(); d.Class == Metadata && first != last {
		return false
	}
	d.Allowed, d.Listed, d.Reason, d.Entry = true, true, ReasonAddressListed, e
	return true
}

// Check checks "host:port" without I/O. The error is [ErrInvalidTarget] or
// [ErrDenied]. For an IP address the result is final. For a name, nil means only
// that it could resolve to a permitted address; a dial checks the real ones.
// An unlisted name whose addresses are well known, such as localhost, is checked by those.
func (p *Policy) Check(address string) error { return p.Scope("").Check(address) }

// CheckURL is [Policy.Check] for an http, https, ws or wss URL, with the
// scheme's default port. User info is an error. No error quotes the URL.
// For other schemes and for user info, see [ParseURLTarget].
func (p *Policy) CheckURL(url string) error { return p.Scope("").CheckURL(url) }

// Check is [Policy.Check] for the scope.
func (s ScopedPolicy) Check(address string) error {
	t, err := parseTarget(address)
	if err != nil {
		return err
	}
	return s.refusal(s.precheck(t), t.Rooted, nil)
}

// CheckURL is [Policy.CheckURL] for the scope.
func (s ScopedPolicy) CheckURL(url string) error {
	t, err := parseURLTarget(url)
	if err != nil {
		return err
	}
	return s.refusal(s.precheck(t), t.Rooted, nil)
}

// precheck checks a target as far as is possible without a lookup.
func (s *ScopedPolicy) precheck(t host.Target) Decision {
	if t.Name == "" {
		return s.Decide("", netip.AddrPortFrom(t.Addr, t.Port))
	}
	return s.decideName(t.Name, t.Port, true)
}

// decideName checks a name before its lookup: it is permitted if it could resolve
// to a permitted address. Address entries count only if byAddress is set. Leave
// that off if a proxy resolves the name, since its addresses are then never checked.
func (s *ScopedPolicy) decideName(name string, port uint16, byAddress bool) Decision {
	p := s.rules()
	d := Decision{Host: name, Addr: netip.AddrPortFrom(netip.Addr{}, port), Scope: s.name}
	nameEntry, ok := p.checkName(&d, s.grant)
	if !ok {
		return d
	}
	switch known := localname.Addrs(name); {
	case !nameEntry.IsZero() && p.nameReachesAny(name, port):
		d.Allowed, d.Listed, d.Reason, d.Entry = true, true, ReasonUnresolved, nameEntry
	case known != nil:
		permitted := func(addr netip.Addr) bool {
			at := s.Decide(name, netip.AddrPortFrom(addr, port))
			return at.Allowed && (byAddress || !at.Listed)
		}
		if slices.ContainsFunc(known, permitted) {
			d.Allowed, d.Reason = true, ReasonUnresolved
		} else {
			d.Reason = ReasonNoAddress
		}
	case p.anyUndenied(p.classRanges(p.unlistedClasses(port), port), port),
		byAddress && (p.anyUndenied(p.Allow.Ranges(port), port) || p.anyUndenied(s.grant.Ranges(port), port)):
		d.Allowed, d.Reason = true, ReasonUnresolved
	case !nameEntry.IsZero():
		d.Reason = ReasonNoAddress
	case p.Posture.Unlisted == 0:
		d.Reason = ReasonNameNotListed
	case p.unlistedClasses(port) == 0:
		d.Reason = ReasonPort
	default:
		d.Reason = ReasonNoAddress
	}
	return d
}

// nameReachesAny reports whether name, if it is listed, may lead to any address.
func (p *Policy) nameReachesAny(name string, port uint16) bool {
	switch {
	case isLocalhost(name) && p.anyUndenied(p.classRanges(Loopback, port), port):
		return true
	case p.NamesWithin != nil:
		return p.anyUndenied(p.NamesWithin.Ranges(port), port)
	}
	return p.anyUndenied(p.classRanges(p.Posture.Named, port), port)
}

// classRanges yields address ranges for a set of classes. If Deny covers all the
// ranges on port, it refuses every address of those classes.
func (p *Policy) classRanges(set Class, port uint16) iter.Seq2[netip.Addr, netip.Addr] {
	for keyword, e := range p.Deny.Keywords() {
		set &^= keywordClasses(keyword, e, port)
	}
	return func(yield func(first, last netip.Addr) bool) {
		if set == 0 {
			return
		}
		for span := range classes.All() {
			if Class(span.Value)&set != 0 && !yield(span.From, span.To) {
				return
			}
		}
		for first, last := range p.Cluster.Ranges.Ranges(0) {
			if set&Private != 0 && !yield(first, last) {
				return
			}
		}
		for _, prefix := range p.NAT64 {
			if r := netipx.RangeOfPrefix(prefix); set&Reserved != 0 && !yield(r.From(), r.To()) {
				return
			}
		}
	}
}
