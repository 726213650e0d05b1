package netutil

import (
	"context"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// hooks are a Dialer's Restrict and Observe functions. Either may be nil.
type hooks struct {
	restrict func(Decision) error
	observe  func(context.Context, Decision)
}

// WithHooks returns a Dialer that calls restrict after [Options.Restrict], and
// observe after [Options.Observe]. Either may be nil. It is cheap, and
// [Dialer.Scope] and [Dialer.Via] keep the hooks.
//
// The hooks stay with the connections that the new Dialer opens: a change of
// policy calls restrict for them, and observe for each one that it closes.
func (d *Dialer) WithHooks(restrict func(Decision) error, observe func(context.Context, Decision)) *Dialer {
	if d.validate() != nil {
		return d
	}
	outer, combined := d.hooks, *d.hooks
	if restrict != nil {
		combined.restrict = func(decision Decision) error {
			if err := outer.callRestrict(decision); err != nil {
				return err
			}
			return restrict(decision)
		}
	}
	if observe != nil {
		combined.observe = func(ctx context.Context, decision Decision) {
			if outer.observe != nil {
				outer.observe(ctx, decision)
			}
			observe(ctx, decision)
		}
	}
	return d.replaceHooks(combined)
}

func (d *Dialer) replaceHooks(h hooks) *Dialer {
	derived := *d
	derived.hooks = &h
	return &derived
}

func (h *hooks) callRestrict(decision Decision) error {
	if h.restrict == nil {
		return nil
	}
	return h.restrict(decision)
}

// A query is the check of one destination, as a function, so that it can be run against
// both the policy in force and the candidate.
type query func(*ScopedPolicy) Decision

func destinationQuery(dest conntrack.Destination) query {
	return func(s *ScopedPolicy) Decision {
		if dest.Unresolved {
			return s.decideName(dest.Name, dest.Addr.Port(), false)
		}
		return s.Decide(dest.Name, dest.Addr)
	}
}

// authorize decides on a destination: first by the policy, and then by the
// program's own rules. The error is the refusal.
func (d *Dialer) authorize(s *ScopedPolicy, dest conntrack.Destination) (Decision, error) {
	decision := destinationQuery(dest)(s)
	if !decision.Allowed {
		return decision, s.refusal(decision, dest.Rooted, nil)
	}
	cause := errLocalTarget
	if d.via == nil || !proxydial.IsLocal(decision.Addr.Addr()) {
		cause = d.hooks.callRestrict(decision)
	}
	if cause != nil {
		decision = restricted(decision)
	}
	return decision, s.refusal(decision, dest.Rooted, cause)
}

// restricted returns the refusal of d's destination by a rule of the program.
func restricted(d Decision) Decision {
	return Decision{Reason: ReasonRestricted, Class: d.Class, Host: d.Host, Addr: d.Addr, Scope: d.Scope}
}

// observe reports a decision, together with the candidate policy's answer to q.
func (d *Dialer) observe(ctx context.Context, decision Decision, q query) {
	if d.hooks.observe == nil {
		return
	}
	if candidate := d.shared.candidate.Load(); candidate != nil {
		scoped := candidate.Scope(d.scope)
		decision.Candidate = new(q(&scoped))
	}
	d.hooks.observe(ctx, decision)
}
