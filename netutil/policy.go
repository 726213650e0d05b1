package netutil

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/nat64"
)

// A Policy says where a program may connect. The zero Policy refuses everything.
// Its methods may be called from any goroutine while nobody changes its fields.
type Policy struct {
	inlineKeys `yaml:",inline"`

	Posture Posture `json:"posture"`

	// Allow permits destinations beyond the posture.
	Allow allowlist.List `json:"allow,omitzero"`

	// Deny refuses, and always wins. A word such as "private", "loopback" or
	// "external" also refuses that class of addresses, and an entry for "x.ns.svc"
	// also refuses "x.ns".
	Deny allowlist.List `json:"deny,omitzero"`

	// NamesWithin, if not nil, replaces Posture.Named: a listed name may resolve
	// to these addresses, but never to a Metadata address. Set it when a tenant
	// may control what a listed name resolves to. Like any other name, a listed
	// one also reaches the address entries of Allow, and Posture.Unlisted.
	NamesWithin *allowlist.List `json:"namesWithin,omitempty"`

	// UnlistedPorts, if not empty, are the only ports of an unlisted destination.
	UnlistedPorts []uint16 `json:"unlistedPorts,omitempty"`

	// NAT64 are the network's own translation prefixes (RFC 6052). An address
	// under one is treated as the Public, Private or Metadata IPv4 address inside
	// it, and is Reserved otherwise. 64:ff9b::/96 needs declaring only to
	// translate Private addresses.
	NAT64 []netip.Prefix `json:"nat64,omitempty"`

	// Scopes grants each named scope, usually a namespace, entries on top of
	// Allow. They apply only through [Policy.Scope] and [Dialer.Scope].
	Scopes map[string]allowlist.List `json:"scopes,omitempty"`

	// Cluster gives the cluster's own address ranges and its DNS domain.
	Cluster Cluster `json:"cluster,omitzero"`
}

// Validate reports everything in p that cannot work, such as a name in
// NamesWithin or a NAT64 prefix of length 50.
func (p *Policy) Validate() error {
	var errs errlist.List
	report := func(format string, args ...any) {
		errs.Add(fmt.Errorf("netutil: invalid policy: "+format, args...))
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
	errs.Add(p.Cluster.validate(p.NAT64))
	return errs.Err()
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
		maps.EqualFunc(p.Scopes, other.Scopes, allowlist.List.Equal) &&
		p.Cluster.equal(&other.Cluster)
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
