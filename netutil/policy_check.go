package netutil

import (
	"iter"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/localname"
)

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
	case p.unlistedPort(port) && p.anyUndenied(p.classRanges(p.Posture.Unlisted, port), port),
		byAddress && (p.anyUndenied(p.Allow.Ranges(port), port) || p.anyUndenied(s.grant.Ranges(port), port)):
		d.Allowed, d.Reason = true, ReasonUnresolved
	case !nameEntry.IsZero():
		d.Reason = ReasonNoAddress
	case p.Posture.Unlisted == 0:
		d.Reason = ReasonNameNotListed
	case !p.unlistedPort(port):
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
