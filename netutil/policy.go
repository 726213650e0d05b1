package netutil

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/text"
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

// A Posture says which classes of address are reachable. The zero Posture
// reaches none: only the address entries of Allow and a listed "localhost" are permitted.
type Posture struct {
	Unlisted Class `json:"unlisted"` // the classes that any destination may reach, listed or not
	Named    Class `json:"named"`    // the further classes that a name in Allow may resolve to

	// ListedNamesOnly refuses a name that Allow does not list, whatever it would resolve to.
	ListedNamesOnly bool `json:"listedNamesOnly"`
}

// PublicOnly is the posture for fetching: any public host is reachable, and a
// private address only if it or its name is listed.
func PublicOnly() Posture { return Posture{Unlisted: Public, Named: Public | Private} }

// AllowlistOnly is the posture for pushing: only listed destinations are
// reachable, and a listed name only at public and private addresses.
func AllowlistOnly() Posture { return Posture{Named: Public | Private, ListedNamesOnly: true} }

// Unrestricted reaches every class, cloud metadata included. Only Deny refuses.
func Unrestricted() Posture { return Posture{Unlisted: everyClass, Named: everyClass} }

var namedPostures = []struct {
	name    string
	posture Posture
}{
	{"PublicOnly", PublicOnly()},
	{"AllowlistOnly", AllowlistOnly()},
	{"Unrestricted", Unrestricted()},
}

func (p Posture) name() (string, bool) {
	for _, named := range namedPostures {
		if named.posture == p {
			return named.name, true
		}
	}
	return "", false
}

// String returns the name of a posture that has one, and its fields otherwise.
func (p Posture) String() string {
	if name, ok := p.name(); ok {
		return name
	}
	return fmt.Sprintf("{unlisted: %s, named: %s, listedNamesOnly: %t}", p.Unlisted, p.Named, p.ListedNamesOnly)
}

func (p *Posture) setName(name string) error {
	for _, named := range namedPostures {
		if sameName(name, named.name) {
			*p = named.posture
			return nil
		}
	}
	return fmt.Errorf("%s is not a posture; write PublicOnly, AllowlistOnly or Unrestricted", text.Quote(name))
}

// addNames adds the classes that s names to c.
func (c *Class) addNames(s string) error {
	for _, name := range splitItems(strings.ReplaceAll(s, "|", ",")) {
		i := slices.IndexFunc(classNames, func(known string) bool { return sameName(name, known) })
		if i >= 0 {
			*c |= 1 << i
		} else if !sameName(name, Class(0).String()) {
			return fmt.Errorf("%s is not a class; write %s", text.Quote(name), strings.Join(classNames, ", "))
		}
	}
	return nil
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// sameName reports whether typed spells known, as "link-local" does "LinkLocal".
func sameName(typed, known string) bool {
	return strings.EqualFold(withoutSeparators.Replace(strings.TrimSpace(typed)), known)
}

// splitItems splits at commas, semicolons and white space, as allowlist.Parse does.
func splitItems(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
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

var zeroPolicy Policy

// rules returns the policy, or the zero Policy for the zero ScopedPolicy.
func (s *ScopedPolicy) rules() *Policy {
	if s.policy == nil {
		return &zeroPolicy
	}
	return s.policy
}

// listsName reports whether Allow or the scope's grant has an entry for name on port.
func (s *ScopedPolicy) listsName(name string, port uint16) bool {
	_, listed := s.rules().nameEntry(s.grant, name, port)
	return listed
}
