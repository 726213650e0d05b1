package netutil

import (
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/nat64"
)

// The classes of IPv4 address that a prefix translates. Loopback and LinkLocal
// are never among them: those would be the translator's, not this machine's.
const (
	wellKnownClasses = Public | Metadata
	declaredClasses  = wellKnownClasses | Private
)

// translate applies NAT64 and the cluster's ranges to a normalized address.
//
// inner is the IPv4 address inside it, if it is under a translation prefix.
// translated says that the policy treats it as that address. class is its class
// in either case.
func (p *Policy) translate(addr netip.Addr) (inner netip.Addr, class Class, translated bool) {
	plain := Classify(addr)
	prefix, ok := nat64.Match(p.NAT64, addr)
	switch {
	case !ok:
		return netip.Addr{}, p.Cluster.reclassify(addr, plain), false
	case plain == Metadata && !nat64.WellKnown.Contains(addr):
		// No declared prefix can hide one of the IPv6 metadata addresses.
		return netip.Addr{}, plain, false
	case !nat64.ValidLength(prefix):
		return netip.Addr{}, Reserved, false
	}

	translates := wellKnownClasses
	if slices.Contains(p.NAT64, prefix) {
		translates = declaredClasses
	}
	inner, wellFormed := nat64.Extract(prefix, addr)
	plain = Classify(inner)
	class = p.Cluster.reclassify(inner, plain)
	// An address that is not well formed may lead to inner or elsewhere, so inner is used
	// only to refuse it (as Metadata, or through Deny), and never to permit it.
	if class == Metadata || wellFormed && (plain|class)&translates != 0 {
		return inner, class, true
	}
	return inner, Reserved, false
}
