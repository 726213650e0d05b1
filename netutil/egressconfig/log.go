package egressconfig

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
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

var causeSeed = maphash.MakeSeed()

// logCause is the default for netutil.Options.OnRedact. A client that polls a
// connection, or retries at once, gets the same error many times a second.
func (e *Egress) logCause(scope string, cause error) {
	text := cause.Error()
	if urlErr, ok := errors.AsType[*url.Error](cause); ok { // a webhook's path or query is its secret
		origin := "the URL"
		if u, err := url.Parse(urlErr.URL); err == nil {
			origin = u.Scheme + "://" + u.Host
		}
		text = strings.ReplaceAll(text, strconv.Quote(urlErr.URL), origin)
	}
	if e.causes.add(maphash.String(causeSeed, scope+"\x00"+text), time.Minute) {
		e.opts.Logger.Info("The cause of an egress error, which tenants are not shown", "scope", scope, "cause", netutil.SafeText(text, 2048))
	}
}

// An auditLog logs each distinct scope, target and verdict once an hour.
type auditLog struct {
	logger *slog.Logger
	logged recentSet[auditKey]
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
	return &auditLog{logger: logger}
}

func (l *auditLog) observe(ctx context.Context, d netutil.Decision) {
	key := auditKey{d.Scope, d.Host, d.Addr, d.Allowed, d.Candidate != nil && d.Candidate.Allowed}
	if d.Host != "" {
		key.addr = netip.AddrPortFrom(netip.Addr{}, d.Addr.Port())
	}
	if l.logged.add(key, time.Hour) {
		l.logger.InfoContext(ctx, "Egress audit", "decision", d)
	}
}

// maxRecent limits the memory of a recentSet. Past it, a line may repeat early.
const maxRecent = 50_000

// A recentSet remembers when each line was logged.
type recentSet[K comparable] struct {
	mu    sync.Mutex
	added map[K]time.Time
}

// add adds key and returns true, unless it was added within the interval.
func (s *recentSet[K]) add(key K, interval time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.added[key]) < interval {
		return false
	}
	if s.added == nil || len(s.added) == maxRecent {
		s.added = map[K]time.Time{}
	}
	s.added[key] = time.Now()
	return true
}
