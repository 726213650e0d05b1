package netutil

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/conntrack"
)

// revokeTimeout is how long a change of policy waits for what it has revoked to
// end. Only a custom Connect that ignores its context, or returns a connection
// whose Close blocks, takes that long.
const revokeTimeout = time.Second

var errScoped = errors.New("netutil: a scope's Dialer cannot change the policy, which all scopes share; use the Dialer from NewDialer")

// SetPolicy validates and copies p, and puts it in force for d and all its
// scopes at once. After an error the old policy stays in force.
//
// When it returns, the connections that p refuses are closed, wherever they are
// pooled, and their unsent data is discarded. Dials to those destinations have
// been ended. The dials, and any Read or Write on the connections, fail with
// [ErrDenied]. Other connections are untouched.
//
// An open connection is checked by the address that it has; nothing is resolved
// again. A dial that is still resolving is checked against p when its lookup ends.
//
// If [Options.Restrict] panics, the connection that it was called for counts as
// refused. SetPolicy completes the change, and then panics with the same value.
func (d *Dialer) SetPolicy(p Policy) error {
	return d.change(func() (connections, error) {
		if err := p.Validate(); err != nil {
			return nil, err
		}
		d.shared.policy.set(p)
		return d.shared.conns.All(), nil
	})
}

// SetScope is [Dialer.SetPolicy] for one entry of [Policy.Scopes]. An empty
// grant removes the entry. Concurrent calls do not lose each other's changes.
// It checks only that scope's connections, and its cost does not depend on other scopes.
func (d *Dialer) SetScope(name string, grant allowlist.List) error {
	return d.change(func() (connections, error) {
		if err := d.shared.policy.setGrant(name, grant); err != nil {
			return nil, err
		}
		return d.shared.conns.InScope(name), nil
	})
}

// SetCandidate validates and copies p, and from then on reports what p would
// decide in [Decision.Candidate]. The candidate changes no outcome, causes no
// lookup and is not shown to [Options.Restrict]. nil ends the trial, and after
// an error the old candidate stays.
func (d *Dialer) SetCandidate(p *Policy) error {
	if err := d.canChange(); err != nil {
		return err
	}
	if p != nil {
		if err := p.Validate(); err != nil {
			return err
		}
		p = new(d.shared.policy.pod.complete(*p))
	}
	d.shared.candidate.Store(p)
	return nil
}

func (d *Dialer) canChange() error {
	if err := d.validate(); err != nil {
		return err
	}
	if d.scope != "" {
		return errScoped
	}
	return nil
}

// connections are tracked connections, each with the Dialer that opened it.
type connections = map[*conntrack.Entry]*Dialer

// change calls install, which puts a new policy in force and then returns the
// connections that it may affect. It closes those that are now refused.
func (d *Dialer) change(install func() (connections, error)) error {
	if err := d.canChange(); err != nil {
		return err
	}
	var c policyChange
	if err := c.apply(&d.shared.changing, install); err != nil {
		return err
	}
	// Outside the lock, so that Observe may itself change the policy.
	for _, r := range c.revoked {
		r.report(context.Background())
	}
	if c.panicValue != nil {
		panic(c.panicValue)
	}
	return nil
}

// A policyChange collects the effects of one change of policy.
type policyChange struct {
	revoked    []*revocation
	closing    []<-chan struct{}
	panicValue any // of the first call of Restrict that panicked
}

func (c *policyChange) apply(changing *sync.Mutex, install func() (connections, error)) error {
	changing.Lock()
	defer changing.Unlock()
	affected, err := install()
	if err != nil {
		return err
	}
	for entry, owner := range affected {
		c.enforce(entry, owner)
	}
	c.wait()
	return nil
}

// enforce revokes entry if the policy in force refuses it.
func (c *policyChange) enforce(entry *conntrack.Entry, owner *Dialer) {
	if restrict := owner.hooks.restrict; restrict != nil {
		owner = owner.replaceHooks(hooks{c.recovering(restrict), owner.hooks.observe})
	}
	r := owner.recheck(entry)
	if r == nil {
		return
	}
	done, first := entry.Revoke(r.err)
	c.closing = append(c.closing, done)
	if first {
		c.revoked = append(c.revoked, r)
	}
}

// recovering turns a panic of restrict into a refusal, and saves its value.
func (c *policyChange) recovering(restrict func(Decision) error) func(Decision) error {
	return func(decision Decision) (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("the Restrict hook panicked: %v", value)
				if c.panicValue == nil {
					c.panicValue = value
				}
			}
		}()
		return restrict(decision)
	}
}

// wait returns when everything revoked has ended, or after revokeTimeout.
func (c *policyChange) wait() {
	timeout := time.NewTimer(revokeTimeout)
	defer timeout.Stop()
	for _, done := range c.closing {
		select {
		case <-done:
		case <-timeout.C:
			return
		}
	}
}

// A revocation is a new policy's refusal of what an earlier one permitted.
type revocation struct {
	dialer      *Dialer
	destination conntrack.Destination
	decision    Decision
	err         error
}

// recheck returns the refusal of one of entry's destinations by the policy in force, or nil.
func (d *Dialer) recheck(entry *conntrack.Entry) *revocation {
	s := d.currentPolicy()
	for _, dest := range entry.Destinations {
		if decision, err := d.authorize(&s, dest); err != nil {
			decision.Revoked = true
			return &revocation{d, dest, decision, err}
		}
	}
	return nil
}

func (r *revocation) report(ctx context.Context) {
	r.dialer.observe(ctx, r.decision, destinationQuery(r.destination))
}

// livePolicy is the policy in force. It holds the scopes apart from the rest,
// so that changing one scope does not copy the others.
type livePolicy struct {
	pod pod // never changes

	mu      sync.RWMutex
	base    *Policy // completed by pod, and without Scopes; replaced, never changed
	cluster Cluster // as it was given
	grants  map[string]allowlist.List
}

// set puts a copy of given in force.
func (l *livePolicy) set(given Policy) {
	p := l.pod.complete(given)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cluster = given.Cluster
	l.grants, p.Scopes = p.Scopes, nil
	l.base = &p
}

// setGrant replaces the grant of one scope. An empty grant removes the scope.
func (l *livePolicy) setGrant(name string, grant allowlist.List) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if grant.IsZero() {
		delete(l.grants, name)
		return nil
	}
	changed := *l.base
	changed.Scopes = map[string]allowlist.List{name: grant}
	if err := changed.Validate(); err != nil {
		return err
	}
	if l.grants == nil {
		l.grants = make(map[string]allowlist.List)
	}
	l.grants[name] = grant
	return nil
}

// scope returns the policy as one scope sees it. Two results are equal (==)
// unless a change came between them that concerns the scope.
func (l *livePolicy) scope(name string) ScopedPolicy {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return ScopedPolicy{policy: l.base, name: name, grant: l.grants[name]}
}

func (l *livePolicy) clone() Policy {
	l.mu.RLock()
	defer l.mu.RUnlock()
	p := l.base.Clone()
	p.Scopes, p.Cluster = maps.Clone(l.grants), l.cluster
	return p
}
