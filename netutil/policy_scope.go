package netutil

import (
	"cmp"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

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

// lookupName returns the text that the Resolver is given for a target's name.
//
// A Service's name is given in full. Another listed name has a trailing dot if
// its entry has one, so that a tenant cannot choose whether the search list
// applies. An unlisted name stays as it was written, unless the search list would
// complete it to a name that Deny refuses.
func (s *ScopedPolicy) lookupName(t host.Target, search []string) string {
	p := s.rules()
	if _, full, ok := host.ServiceNames(t.Name, p.Cluster.Domain); ok {
		return full + "."
	}
	if s.listsName(t.Name, t.Port) {
		t.Rooted = p.Allow.Rooted(t.Name, t.Port) || s.grant.Rooted(t.Name, t.Port)
	} else if !t.Rooted && !p.Deny.IsZero() && !isLocalhost(t.Name) {
		t.Rooted = slices.ContainsFunc(search, func(suffix string) bool {
			_, denied := p.Deny.LookupClusterHost(t.Name+"."+suffix, cmp.Or(p.Cluster.Domain, defaultDomain), t.Port)
			return denied
		})
	}
	if t.Rooted {
		return t.Name + "."
	}
	return t.Name
}
