package egressconfig

import (
	"context"

	"github.com/dialfence/dialfence/netutil"
)

func (e *Egress) logPolicy(message string, p *netutil.Policy) {
	e.logSummary(message, p)
	switch {
	case p.Posture == netutil.Unrestricted():
		e.opts.Logger.Warn("The egress policy permits every destination that it does not deny, including cloud metadata")
	case p.Posture.Unlisted == 0 && p.Allow.IsZero() && len(p.Scopes) == 0:
		e.opts.Logger.Warn("The egress policy lists nothing, so it refuses every destination")
	}
}

func (e *Egress) logCandidate(message string, p *netutil.Policy) {
	if p != nil {
		e.logSummary(message, p)
	}
}

func (e *Egress) logSummary(message string, p *netutil.Policy) {
	e.opts.Logger.Info(message, "posture", p.Posture.String(), "allow", p.Allow.Len(), "deny", p.Deny.Len(), "scopes", len(p.Scopes))
	for _, warning := range p.Warnings() {
		e.opts.Logger.Warn(message+" with a warning", "warning", warning)
	}
}

// logDecision is the default for netutil.Options.Observe.
func (e *Egress) logDecision(ctx context.Context, d netutil.Decision) {
	switch {
	case d.Candidate != nil && d.Candidate.Allowed != d.Allowed:
		e.opts.Logger.InfoContext(ctx, "The candidate policy disagrees", "decision", d)
	case !d.Allowed:
		e.opts.Logger.InfoContext(ctx, "The egress policy refused a destination", "decision", d)
	}
}
