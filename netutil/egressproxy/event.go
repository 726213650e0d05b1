package egressproxy

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/dialfence/dialfence/netutil"
)

// A Result says what the proxy did. There are few, so it is fit for a metric label.
type Result string

// The results of an [Event].
const (
	ResultAllowed         Result = "allowed"         // the tunnel is open, or the target responded
	ResultDenied          Result = "denied"          // 403: the policy refused the target
	ResultFailed          Result = "failed"          // 502: the target was not reached
	ResultInvalid         Result = "invalid"         // 400: not a proxy request, or a malformed target
	ResultUnauthenticated Result = "unauthenticated" // 407: a missing or wrong credential
	ResultSourceDenied    Result = "source_denied"   // the source rules refused the client
	ResultOverloaded      Result = "overloaded"      // 503: past MaxConns
	ResultRevoked         Result = "revoked"         // a change of policy closed a connection
)

// An Event is the proxy's answer to a request, or the closing of a connection by
// a change of policy. It is for the admin. Fields that do not apply are zero.
type Event struct {
	Result Result
	Status int    // the status that the client got
	Client string // the client's "ip:port"
	Scope  string // from the client's credential or certificate
	Method string
	Target string // the host and port as the client wrote them; never a path or a password

	// Decisions are the Dialer's, one for each address. There are none for a
	// request that was forwarded on a connection which was already open.
	Decisions []netutil.Decision

	Err error // the cause of a refusal or a failure
}

// report logs e, with a line for each of its decisions, and passes it to Options.Observe.
func (s *Server) report(e Event) {
	if s.opts.Observe != nil {
		s.opts.Observe(e)
	}
	ctx, handler := context.Background(), s.opts.Logger.Handler()
	if !handler.Enabled(ctx, e.level()) {
		return
	}
	// Calling the handler directly saves the Logger's walk of the stack. A log
	// that cannot be written must not stop the proxy.
	if len(e.Decisions) == 0 {
		_ = handler.Handle(ctx, e.record())
	}
	for _, d := range e.Decisions {
		record := e.record()
		record.AddAttrs(slog.Attr{Key: "decision", Value: d.LogValue()})
		_ = handler.Handle(ctx, record)
	}
}

func (e *Event) level() slog.Level {
	// Clients such as git send their credential only after a 407.
	if e.Result == ResultAllowed || errors.Is(e.Err, errNoCredential) {
		return slog.LevelInfo
	}
	return slog.LevelWarn
}

func (e *Event) record() slog.Record {
	r := slog.NewRecord(time.Now(), e.level(), "Proxy decision", 0)
	add := func(key, value string) {
		if value != "" {
			r.AddAttrs(slog.String(key, value))
		}
	}
	add("result", string(e.Result))
	add("client", e.Client)
	add("scope", e.Scope)
	add("method", e.Method)
	add("target", e.Target)
	if e.Status != 0 {
		r.AddAttrs(slog.Int("status", e.Status))
	}
	if e.Err != nil {
		add("error", e.Err.Error())
	}
	return r
}
