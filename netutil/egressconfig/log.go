package egressconfig

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/dialfence/dialfence/netutil"
)

func (e *Egress) logPolicy(message string, p *netutil.Policy) {
	if e.mode == Off {
		return
	}
	e.logSummary(message, p)
	switch {
	case e.mode == Audit:
		e.opts.Logger.Warn("The egress policy is only audited, so every destination is permitted")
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

// logCause is the default for netutil.Options.OnRedact.
func (e *Egress) logCause(scope string, cause error) {
	e.opts.Logger.Info("The cause of an egress error, which tenants are not shown", "scope", scope, "cause", netutil.SafeText(cause.Error(), 2048))
}

// maxAudited limits the memory of an auditLog. Past it, a line may repeat within the hour.
const maxAudited = 50_000

// An auditLog logs each distinct scope, target and verdict once an hour.
type auditLog struct {
	logger *slog.Logger

	mu     sync.Mutex
	logged map[auditKey]time.Time
}

type auditKey struct {
	scope, name               string
	addr                      netip.AddrPort // only the port, for a name
	allowed, candidateAllowed bool
}

// newAuditLog returns a log to the program's logger, which may be nil. The default
// must write JSON, since dialfence learn reads nothing else.
func newAuditLog(logger *slog.Logger) *auditLog {
	if logger == nil {
		logger = slog.Default()
		if _, isJSON := logger.Handler().(*slog.JSONHandler); !isJSON {
			logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
		}
	}
	return &auditLog{logger: logger, logged: map[auditKey]time.Time{}}
}

func (l *auditLog) observe(ctx context.Context, d netutil.Decision) {
	key := auditKey{d.Scope, d.Host, d.Addr, d.Allowed, d.Candidate != nil && d.Candidate.Allowed}
	if d.Host != "" {
		key.addr = netip.AddrPortFrom(netip.Addr{}, d.Addr.Port())
	}
	if l.isDue(key) {
		l.logger.InfoContext(ctx, "Egress audit", "decision", d)
	}
}

func (l *auditLog) isDue(key auditKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.logged[key]) < time.Hour {
		return false
	}
	if len(l.logged) == maxAudited {
		clear(l.logged)
	}
	l.logged[key] = time.Now()
	return true
}
