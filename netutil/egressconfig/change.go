package egressconfig

import (
	"fmt"
	"maps"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// rules is everything that an Egress enforces. Nothing in it is modified once it is in force.
type rules struct {
	policy    *netutil.Policy
	candidate *netutil.Policy           // nil if there is none
	grants    map[string]allowlist.List // from SetScope and SetScopes

	grantedPolicy, grantedCandidate *netutil.Policy // policy and candidate, with the grants added
}

// OnChange registers f to be called after each change of the policy, the
// candidate or a grant has taken effect. Use it to reconcile every resource
// again. An edit that changes no rule, such as a new comment, is not a change.
//
// f runs on the goroutine that made the change, so it should return quickly.
// Calls may overlap.
func (e *Egress) OnChange(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners = append(e.listeners, f)
}

// Policy returns the policy in force, with the grants of [Egress.SetScope]. That is
// Unrestricted unless the mode is [Enforce]. It copies nothing, so it is cheap to
// call for each reconcile. Do not modify the result.
func (e *Egress) Policy() *netutil.Policy {
	if e.mode != Enforce {
		return &netutil.Policy{Posture: netutil.Unrestricted()}
	}
	return e.rules.Load().grantedPolicy
}

// Candidate is [Egress.Policy] for the candidate policy. It returns nil if there is none.
func (e *Egress) Candidate() *netutil.Policy { return e.rules.Load().grantedCandidate }

// SetPolicy replaces the policy as a reload does, for a program that gets its
// policy from somewhere other than a file. An error keeps the old policy.
//
// Like the other setters, it must not be called from a hook of the Dialer.
func (e *Egress) SetPolicy(p netutil.Policy) error {
	p, err := withCluster(p, e.cluster)
	if err != nil {
		return err
	}
	return e.change(func(r *rules) bool {
		if equal(r.policy, &p) {
			return false
		}
		r.policy = clone(&p)
		return true
	})
}

// SetCandidate replaces the candidate policy. nil removes it, and an error keeps the old one.
func (e *Egress) SetCandidate(p *netutil.Policy) error {
	if p != nil {
		candidate, err := withCluster(*p, e.cluster)
		if err != nil {
			return err
		}
		p = &candidate
	}
	return e.change(func(r *rules) bool {
		if equal(r.candidate, p) {
			return false
		}
		r.candidate = clone(p)
		return true
	})
}

// SetScope grants a scope destinations in addition to those that the policy grants it,
// such as the Services of a namespace. Unlike a grant that is set on the Dialer, it
// survives reloads. It replaces the grant of the previous call for that scope, and an
// empty grant removes it. Each call copies the whole policy, so set many scopes with
// [Egress.SetScopes].
func (e *Egress) SetScope(name string, grant allowlist.List) error {
	return e.change(func(r *rules) bool {
		if r.grants[name].Equal(grant) {
			return false
		}
		r.grants = maps.Clone(r.grants)
		r.grants[name] = grant
		if grant.IsZero() {
			delete(r.grants, name)
		}
		return true
	})
}

// SetScopes replaces all the grants of [Egress.SetScope] and of earlier calls, in
// one change. A scope that is not in grants keeps only what the policy grants it.
//
// Use it for the result of netpol.ServiceGrants. That leaves out a namespace whose
// last Service is gone, so a loop over SetScope would not remove its grant.
func (e *Egress) SetScopes(grants map[string]allowlist.List) error {
	next := make(map[string]allowlist.List, len(grants))
	for name, grant := range grants {
		if !grant.IsZero() {
			next[name] = grant
		}
	}
	return e.change(func(r *rules) bool {
		if maps.EqualFunc(r.grants, next, allowlist.List.Equal) {
			return false
		}
		r.grants = next
		return true
	})
}

// change lets edit modify a copy of the rules. If edit reports that it did, change
// enforces them and calls the listeners.
func (e *Egress) change(edit func(*rules) bool) error {
	listeners, err := e.changeLocked(edit)
	for _, f := range listeners { // outside the lock, so that f may make a change too
		f()
	}
	return err
}

func (e *Egress) changeLocked(edit func(*rules) bool) (listeners []func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	previous := e.rules.Load()
	next := *previous
	if !edit(&next) {
		return nil, nil
	}
	if err := next.enforce(e.dialer); err != nil {
		return nil, err
	}
	e.rules.Store(&next)
	if next.policy != previous.policy {
		e.logPolicy("Reloaded the egress policy", next.policy)
	}
	if next.candidate != previous.candidate {
		e.logCandidate("Reloaded the candidate egress policy", next.candidate)
	}
	return e.listeners, nil
}

// enforce adds the grants and gives the result to a Dialer. After an error the Dialer is unchanged.
func (r *rules) enforce(d *netutil.Dialer) (err error) {
	if r.grantedPolicy, err = r.withGrants(r.policy); err != nil {
		return err
	}
	if r.grantedCandidate, err = r.withGrants(r.candidate); err != nil {
		return err
	}
	if err := d.SetCandidate(r.grantedCandidate); err != nil {
		return err
	}
	return d.SetPolicy(*r.grantedPolicy)
}

// withGrants returns a valid copy of p with the grants added. p may be nil.
func (r *rules) withGrants(p *netutil.Policy) (*netutil.Policy, error) {
	if p = clone(p); p == nil {
		return nil, nil
	}
	if p.Scopes == nil {
		p.Scopes = make(map[string]allowlist.List, len(r.grants))
	}
	for name, grant := range r.grants {
		if existing, ok := p.Scopes[name]; ok {
			var err error
			if grant, err = allowlist.Union(existing, grant); err != nil {
				return nil, fmt.Errorf("scope %q: %w", name, err)
			}
		}
		p.Scopes[name] = grant
	}
	return p, p.Validate()
}

func clone(p *netutil.Policy) *netutil.Policy {
	if p == nil {
		return nil
	}
	return new(p.Clone())
}

func equal(a, b *netutil.Policy) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Equal(*b)
}
