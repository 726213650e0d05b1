package netutil

import (
	"context"
	"errors"
	"time"

	"github.com/dialfence/dialfence/allowlist"
)

// settleTimeout is how long a change of policy waits for the attempts that it
// has cancelled. Only a Connect that ignores its context takes that long.
const settleTimeout = time.Second

var errScoped = errors.New("netutil: a scope's Dialer cannot change the policy, which all scopes share; use the Dialer from NewDialer")

// SetPolicy validates and copies p, and puts it in force for d and all its
// scopes at once. An error keeps the old policy.
//
// When it returns, the connections that p refuses are closed, wherever they are
// pooled, and the dials to them have been ended. Those dials, and any Read or
// Write on those connections, fail with [ErrDenied]. Other connections are
// untouched. They are judged by the address that they have; nothing is resolved again.
// A dial that is still resolving is judged by p when its lookup ends.
func (d *Dialer) SetPolicy(p Policy) error {
	return d.change(func(*Policy) *Policy { return p.clone() })
}

// SetScope is [Dialer.SetPolicy] for one entry of [Policy.Scopes]. An empty
// grant removes the entry. Concurrent calls do not lose each other's changes.
func (d *Dialer) SetScope(name string, grant allowlist.List) error {
	return d.change(func(old *Policy) *Policy {
		p := old.clone()
		if p.Scopes == nil {
			p.Scopes = make(map[string]allowlist.List)
		}
		p.Scopes[name] = grant
		if grant.IsZero() {
			delete(p.Scopes, name)
		}
		return p
	})
}

// SetCandidate validates and copies p, and from then on reports its verdict in
// [Decision.Candidate] beside that of the policy in force. It changes no
// outcome, causes no lookup and is not shown to [Options.Restrict]. nil ends the
// trial, and an error keeps the old candidate.
func (d *Dialer) SetCandidate(p *Policy) error {
	if err := d.changeable(); err != nil {
		return err
	}
	if p != nil {
		if err := p.Validate(); err != nil {
			return err
		}
		p = p.clone()
	}
	d.shared.candidate.Store(p)
	return nil
}

func (d *Dialer) changeable() error {
	switch {
	case d.shared == nil:
		return errNoDialer
	case d.scope != "":
		return errScoped
	}
	return nil
}

func (d *Dialer) change(next func(old *Policy) *Policy) error {
	if err := d.changeable(); err != nil {
		return err
	}
	revoked, err := d.enforce(next)
	// Outside the lock, so that an observer may change the policy in its turn.
	for _, r := range revoked {
		r.report(context.Background())
	}
	return err
}

func (d *Dialer) enforce(next func(old *Policy) *Policy) ([]revocation, error) {
	d.shared.changing.Lock()
	defer d.shared.changing.Unlock()
	policy := next(d.shared.policy.Load())
	if err := policy.Validate(); err != nil {
		return nil, err
	}

	var revoked []revocation
	var attempts []<-chan struct{}
	for _, l := range d.shared.install(policy) {
		r, refused := d.Scope(l.scope).rejudge(policy, l.permits)
		if !refused {
			continue
		}
		settled, ok := l.revoke(r.err)
		if ok {
			revoked = append(revoked, r)
		}
		if settled != nil {
			attempts = append(attempts, settled)
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	for _, settled := range attempts {
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
	return revoked, nil
}

// A revocation is a new policy's refusal of what an earlier one permitted.
type revocation struct {
	dialer   *Dialer
	question question
	decision Decision
	err      error
}

// rejudge reports the first of permits that policy refuses.
func (d *Dialer) rejudge(policy *Policy, permits []permit) (r revocation, refused bool) {
	s := policy.Scope(d.scope)
	for i := range permits {
		q := permits[i].question
		if decision, err := d.answer(&s, q); err != nil {
			decision.Revoked = true
			return revocation{d, q, decision, err}, true
		}
	}
	return revocation{}, false
}

func (r *revocation) report(ctx context.Context) { r.dialer.observe(ctx, r.decision, r.question.ask) }
