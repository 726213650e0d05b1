package egressproxy

import (
	"io"
	"net/http"
	"sync"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// proxyName names the proxy in Proxy-Status (RFC 9209).
const proxyName = "dialfence-proxy"

// A request is a client's request, with what is to be reported about it.
type request struct {
	*http.Request
	server *Server
	w      http.ResponseWriter
	event  Event

	mu        sync.Mutex // net/http dials on a goroutine that can outlive the request
	decisions []netutil.Decision
}

func newRequest(s *Server, w http.ResponseWriter, r *http.Request) *request {
	event := Event{Client: r.RemoteAddr, Method: text.Safe(r.Method, 32), Target: text.Safe(r.URL.Host, 300)}
	return &request{Request: r, server: s, w: w, event: event}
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

// fail answers a request whose target was not reached. The client is a tenant,
// so the whole response depends on nothing but denycode.Describe.
func (r *request) fail(err error) {
	outcome := denycode.Describe(err)
	result, status, errorType := ResultFailed, http.StatusBadGateway, "proxy_internal_response"
	switch outcome.Reason {
	case denycode.ReasonInvalidDestination:
		result, status, errorType = ResultInvalid, http.StatusBadRequest, "http_request_error"
	case denycode.ReasonDestinationNotAllowed:
		result, status, errorType = ResultDenied, http.StatusForbidden, "http_request_denied"
	case denycode.ReasonUnreachable:
		errorType = "destination_unavailable"
	}
	r.report(result, status, err)
	r.respond(status, errorType, outcome.Message)
}

// challenge answers a request without a valid credential.
func (r *request) challenge(err error) {
	r.report(ResultUnauthenticated, http.StatusProxyAuthRequired, err)
	r.w.Header().Set("Proxy-Authenticate", `Basic realm="`+proxyName+`"`)
	r.w.Header().Set("Connection", "close") // a stranger must not hold one of MaxConns
	r.respond(http.StatusProxyAuthRequired, "http_request_error", "The proxy needs a valid credential.")
}

func (r *request) respond(status int, errorType, message string) {
	h := r.w.Header()
	h.Set("Proxy-Status", proxyName+"; error="+errorType)
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Type", "text/plain; charset=utf-8")
	if r.Method == http.MethodConnect {
		h.Set("Connection", "close") // bytes that were meant for the tunnel must not be read as a request
	}
	r.w.WriteHeader(status)
	_, _ = io.WriteString(r.w, message+"\n") // the client may have gone
}
