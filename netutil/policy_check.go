package netutil

import (
	"iter"
	"net/netip"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

// Check judges "host:port" without I/O. The error is [ErrInvalidTarget] or
// [ErrDenied]. For an address the verdict is final. For a name, nil means only
// that some answer would be permitted; a dial still judges the real ones.
func (p *Policy) Check(address string) error { return p.Scope("").Check(address) }

// CheckURL is [Policy.Check] for an http, https, ws or wss URL, with the
// scheme's default port. User info is an error. No error quotes the URL.
func (p *Policy) CheckURL(url string) error { return p.Scope("").CheckURL(url) }

// Check is [Policy.Check] for the scope.
func (s ScopedPolicy) Check(address string) error {
	t, err := parseTarget(address)
	if err != nil {
		return err
	}
	return s.refusal(s.screen(t), t.Rooted, nil)
}

// CheckURL is [Policy.CheckURL] for the scope.
func (s ScopedPolicy) CheckURL(url string) error {
	t, err := parseURLTarget(url)
	if err != nil {
		return err
	}
	return s.refusal(s.screen(t), t.Rooted, nil)
}

// screen judges a target as far as is possible without a lookup.
func (s *ScopedPolicy) screen(t host.Target) Decision {
	if t.Name == "" {
		return s.Decide("", netip.AddrPortFrom(t.Addr, t.Port))
	}
	return s.decideName(t.Name, t.Port, true)
}

// decideName judges a name without an address: it is permitted if some answer
// would be. Address entries count only if byAddress is set, which is for when
// the answers will be seen.
func (s *ScopedPolicy) decideName(name string, port uint16, byAddress bool) Decision {
	p := s.rules()
	d := Decision{Host: name, Addr: netip.AddrPortFrom(netip.Addr{}, port), Scope: s.name}
	named, ok := p.screenName(&d, s.grant)
	if !ok {
		return d
	}
	switch {
	case !named.IsZero() && p.nameReachesAny(name, port):
		d.Allowed, d.Listed, d.Reason, d.Entry = true, true, ReasonUnresolved, named
	case p.unlistedPort(port) && p.anyUndenied(p.classRanges(p.Posture.Unlisted), port),
		byAddress && (p.anyUndenied(p.Allow.Ranges(port), port) || p.anyUndenied(s.grant.Ranges(port), port)):
		d.Allowed, d.Reason = true, ReasonUnresolved
	case !named.IsZero():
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

// nameReachesAny reports whether name, if listed, may lead to any address.
func (p *Policy) nameReachesAny(name string, port uint16) bool {
	switch {
	case isLocalhost(name) && p.anyUndenied(p.classRanges(Loopback), port):
		return true
	case p.NamesWithin != nil:
		return p.anyUndenied(p.NamesWithin.Ranges(port), port)
	}
	return p.anyUndenied(p.classRanges(p.Posture.Named), port)
}

// classRanges yields ranges such that, if Deny covers them all, it leaves no address of these classes.
func (p *Policy) classRanges(set Class) iter.Seq2[netip.Addr, netip.Addr] {
	return func(yield func(first, last netip.Addr) bool) {
		if set == 0 {
			return
		}
		for span := range classes.All() {
			if Class(span.Value)&set != 0 && !yield(span.From, span.To) {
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

// maxDenyProbes bounds the work of anyUndenied on a Deny list of any size.
const maxDenyProbes = 256

// anyUndenied reports whether the ranges have an address that Deny leaves open
// on port. When in doubt it says yes, which costs only a lookup.
func (p *Policy) anyUndenied(ranges iter.Seq2[netip.Addr, netip.Addr], port uint16) bool {
	probes := 0
	for first, last := range ranges {
		for at := first; ; at = at.Next() {
			var e allowlist.Entry
			if probes++; probes <= maxDenyProbes && !at.Is4In6() {
				e, _ = p.Deny.LookupAddr(netip.AddrPortFrom(at, port))
			}
			if e.IsZero() {
				return true
			}
			if _, at = e.Range(); !at.Less(last) {
				break
			}
		}
	}
	return false
}
