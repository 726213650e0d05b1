package egressproxy

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/httpserver"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// proxyName names the proxy in Proxy-Status (RFC 9209).
const proxyName = "dialfence-proxy"

var errShareUsedUp = errors.New("the scope or address holds its share of the connections, and the rest are kept for others")

// A request is a client's request, with what is to be reported about it.
type request struct {
	*http.Request
	server *Server
	conn   *httpserver.Conn
	event  Event

	mu        sync.Mutex // net/http dials on a goroutine that can outlive the request
	decisions []netutil.Decision
}

// handle serves one request: source rules, credentials, the scope's share, and then the target.
func (s *Server) handle(c *httpserver.Conn, req *http.Request) (keepAlive bool) {
	r := &request{Request: req, server: s, conn: c}
	r.event = Event{Client: r.RemoteAddr, Method: text.Safe(r.Method, 32), Target: text.Safe(r.URL.Host, 300)}
	a := s.access.Load()
	if status := a.sourceStatus(c); status != 0 {
		r.report(ResultSourceDenied, status, nil)
		r.Close = true
		return status != denycode.StatusDrop && c.Respond(req, a.refuseSource)
	}
	password := hashPassword(r.Header["Proxy-Authorization"])
	scope, err := a.scope(c, password)
	if err != nil {
		r.Close = true
		return r.refuse(ResultUnauthenticated, err, "The proxy needs a valid credential.").sendTo(r)
	}
	r.event.Scope = scope
	if !a.admit(c, scope) {
		r.Close = true
		return r.refuse(ResultOverloaded, errShareUsedUp, "There are too many connections.").sendTo(r)
	}
	s.keepChecking(r, a, password)
	if r.Method == http.MethodConnect {
		r.Close = true // after a refusal, bytes that were meant for the tunnel must not be read as a request
		s.connect(r)
		return false
	}
	return s.forward(r)
}

func (r *request) addDecision(d netutil.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decisions = append(r.decisions, d)
}

func (r *request) report(result Result, status int, err error) {
	e := r.event
	e.Result, e.Status, e.Err = result, status, netutil.Unredact(err)
	r.mu.Lock()
	e.Decisions, r.decisions = r.decisions, nil
	r.mu.Unlock()
	r.server.report(e)
}

// A refusal is a response of the proxy's own.
type refusal struct {
	status             int
	errorType, message string
}

var refusals = map[Result]refusal{
	ResultDenied:          {status: http.StatusForbidden, errorType: "http_request_denied"},
	ResultFailed:          {status: http.StatusBadGateway, errorType: "proxy_internal_response"},
	ResultInvalid:         {status: http.StatusBadRequest, errorType: "http_request_error"},
	ResultUnauthenticated: {status: http.StatusProxyAuthRequired, errorType: "http_request_error"},
	ResultOverloaded:      {status: http.StatusServiceUnavailable, errorType: "connection_limit_reached"},
}

// refuse reports a result and its cause, and returns the response.
func (r *request) refuse(result Result, cause error, message string) refusal {
	response := refusals[result]
	response.message = message
	r.report(result, response.status, cause)
	return response
}

// fail is refuse for a target that was not reached. The client is a tenant, so
// the whole response depends on nothing but denycode.Describe.
func (r *request) fail(err error) refusal {
	outcome := denycode.Describe(err)
	switch outcome.Reason {
	case denycode.ReasonInvalidDestination:
		return r.refuse(ResultInvalid, err, outcome.Message)
	case denycode.ReasonDestinationNotAllowed:
		return r.refuse(ResultDenied, err, outcome.Message)
	}
	response := r.refuse(ResultFailed, err, outcome.Message)
	if outcome.Reason == denycode.ReasonUnreachable {
		response.errorType = "destination_unavailable"
	}
	return response
}

func (f refusal) sendTo(r *request) (keepAlive bool) { return r.conn.Respond(r.Request, f) }

func (f refusal) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	h := w.Header()
	h.Set("Proxy-Status", proxyName+"; error="+f.errorType)
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Type", "text/plain; charset=utf-8")
	if f.status == http.StatusProxyAuthRequired {
		h.Set("Proxy-Authenticate", `Basic realm="`+proxyName+`"`)
	}
	w.WriteHeader(f.status)
	_, _ = io.WriteString(w, f.message+"\n")
}

// A Result says what the proxy did. There are few, so it is fit for a metric label.
type Result string

// The results of an [Event].
const (
	ResultAllowed         Result = "allowed"         // the tunnel is open, or the target responded
	ResultDenied          Result = "denied"          // 403: the policy refused the target; or it refused a tunnel's TLS server name
	ResultFailed          Result = "failed"          // 502: the target was not reached
	ResultInvalid         Result = "invalid"         // 400: not a proxy request, or a malformed target
	ResultUnauthenticated Result = "unauthenticated" // 407: a missing or wrong credential
	ResultSourceDenied    Result = "source_denied"   // the source rules refused the client
	ResultOverloaded      Result = "overloaded"      // 503: past MaxConns, or the scope's share of it
	ResultRevoked         Result = "revoked"         // a change of policy, or SetAccess, closed a connection
)

// An Event is the proxy's answer to a request, or its closing of a connection.
// It is for the admin. Fields that do not apply are zero.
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
	ctx, handler, audit := context.Background(), s.opts.Logger.Handler(), s.opts.Audit != nil
	level := e.level(audit)
	if !handler.Enabled(ctx, level) {
		return
	}
	// Calling the handler directly saves the Logger's walk of the stack. A log
	// that cannot be written must not stop the proxy.
	if len(e.Decisions) == 0 {
		_ = handler.Handle(ctx, e.record(level, audit))
	}
	for _, d := range e.Decisions {
		record := e.record(level, audit)
		record.AddAttrs(slog.Attr{Key: "decision", Value: d.LogValue()})
		_ = handler.Handle(ctx, record)
	}
}

func (e *Event) level(audit bool) slog.Level {
	switch {
	case audit && slices.ContainsFunc(e.Decisions, func(d netutil.Decision) bool { return !d.Allowed }):
		return slog.LevelWarn
	case e.Result == ResultAllowed, errors.Is(e.Err, errNoCredential): // git sends its credential only after a 407
		return slog.LevelInfo
	}
	return slog.LevelWarn
}

func (e *Event) record(level slog.Level, audit bool) slog.Record {
	r := slog.NewRecord(time.Now(), level, "Proxy decision", 0)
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
	if audit {
		r.AddAttrs(slog.Bool("audit", true))
	}
	return r
}
