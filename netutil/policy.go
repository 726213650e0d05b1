package netutil

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
)

// A Policy says where a program may connect. The zero Policy refuses everything.
// Its methods may be called from any goroutine while nobody changes its fields.
type Policy struct {
	Posture Posture

	// Allow permits destinations beyond the posture. Deny refuses, and always wins.
	Allow, Deny allowlist.List

	// NamesWithin, if not nil, takes the place of Posture.Named: listing a name
	// opens these addresses, but never a Metadata address. Set it when a tenant
	// may control what a listed name resolves to. The name still reaches what
	// any name does: the address entries of Allow, and Posture.Unlisted.
	NamesWithin *allowlist.List

	// UnlistedPorts, if not empty, are the only ports of an unlisted destination.
	UnlistedPorts []uint16

	// NAT64 are the network's own translation prefixes (RFC 6052). An address
	// under one is judged as the Public, Private or Metadata IPv4 address inside
	// it, and is Reserved otherwise. 64:ff9b::/96 needs declaring only to
	// translate Private addresses.
	NAT64 []netip.Prefix

	// Scopes grants each named scope, usually a namespace, entries on top of
	// Allow. They count only through [Policy.Scope] and [Dialer.Scope].
	Scopes map[string]allowlist.List
}

// Validate reports everything in p that cannot work, such as a name in
// NamesWithin or a NAT64 prefix of length 50.
func (p *Policy) Validate() error {
	var errs []error
	report := func(format string, args ...any) {
		errs = append(errs, fmt.Errorf("netutil: invalid policy: "+format, args...))
	}
	if unknown := (p.Posture.Unlisted | p.Posture.Named) &^ everyClass; unknown != 0 {
		report("Posture has the bits %s, which are no class", unknown)
	}
	if p.NamesWithin != nil {
		for e := range p.NamesWithin.All() {
			if e.Name() != "" {
				report("NamesWithin has the name %q; it takes addresses only, and names belong in Allow", e)
			}
			break // names sort first
		}
	}
	if slices.Contains(p.UnlistedPorts, 0) {
		report("UnlistedPorts has port 0; ports are 1 to 65535")
	}
	for _, prefix := range p.NAT64 {
		if err := nat64.Validate(prefix); err != nil {
			report("NAT64 prefix %s: %w", prefix, err)
		}
	}
	if _, ok := p.Scopes[""]; ok {
		report("a scope has an empty name; what everyone may reach belongs in Allow")
	}
	return errors.Join(errs...)
}

// Clone returns a copy of p. Changing either does not change the other.
func (p Policy) Clone() Policy {
	if p.NamesWithin != nil {
		p.NamesWithin = new(*p.NamesWithin)
	}
	p.UnlistedPorts = slices.Clone(p.UnlistedPorts)
	p.NAT64 = slices.Clone(p.NAT64)
	p.Scopes = maps.Clone(p.Scopes)
	return p
}

func (p *Policy) clone() *Policy { return new(p.Clone()) }

// Equal reports whether two policies have the same settings. Order and
// repetition do not matter, and a nil slice or map equals an empty one. A nil
// NamesWithin differs from an empty one, which lets names reach nothing.
//
// Policies that permit the same destinations with different entries are not equal.
func (p Policy) Equal(other Policy) bool {
	return p.Posture == other.Posture &&
		p.Allow.Equal(other.Allow) &&
		p.Deny.Equal(other.Deny) &&
		(p.NamesWithin == nil) == (other.NamesWithin == nil) &&
		(p.NamesWithin == nil || p.NamesWithin.Equal(*other.NamesWithin)) &&
		maps.Equal(setOf(p.UnlistedPorts), setOf(other.UnlistedPorts)) &&
		maps.Equal(setOf(p.NAT64), setOf(other.NAT64)) &&
		maps.EqualFunc(p.Scopes, other.Scopes, allowlist.List.Equal)
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// A ScopedPolicy is a [Policy] as one scope sees it, with that scope's grant
// added to Allow. Make one with [Policy.Scope]. The zero ScopedPolicy refuses everything.
type ScopedPolicy struct {
	policy *Policy
	name   string
	grant  allowlist.List
}

// Scope returns p as the named scope sees it. A scope without a grant sees just p.
func (p *Policy) Scope(name string) ScopedPolicy {
	if name == "" {
		return ScopedPolicy{policy: p}
	}
	return ScopedPolicy{p, name, p.Scopes[name]}
}

// rules returns the policy, which the zero ScopedPolicy does not have.
func (s *ScopedPolicy) rules() *Policy {
	if s.policy == nil {
		return &zeroPolicy
	}
	return s.policy
}

var zeroPolicy Policy

// listedName returns the entry of Allow or of a scope's grant that lists a name.
func (p *Policy) listedName(grant allowlist.List, name string, port uint16) (allowlist.Entry, bool) {
	if e, ok := p.Allow.LookupHost(name, port); ok {
		return e, true
	}
	return grant.LookupHost(name, port)
}

func (p *Policy) unlistedPort(port uint16) bool {
	return len(p.UnlistedPorts) == 0 || slices.Contains(p.UnlistedPorts, port)
}
