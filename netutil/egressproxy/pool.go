package egressproxy

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/dialfence/dialfence/netutil"
)

// transport returns the connection pool of a scope. Only the admin can create a
// scope, with a credential or a certificate, so the pools are kept.
func (s *Server) transport(scope string) *http.Transport {
	transport, ok := s.transports.Load(scope)
	if !ok {
		transport, _ = s.transports.LoadOrStore(scope, s.newTransport(scope))
	}
	return transport.(*http.Transport)
}

func (s *Server) newTransport(scope string) *http.Transport {
	observe := func(ctx context.Context, d netutil.Decision) {
		if r, ok := ctx.Value(requestKey{}).(*request); ok {
			r.addDecision(d)
		} else if d.Revoked {
			s.report(Event{Result: ResultRevoked, Scope: scope, Decisions: []netutil.Decision{d}})
		}
	}
	transport := s.scopedDialer(scope, observe).Transport(&http.Transport{
		DisableCompression:     true,
		MaxIdleConns:           100,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        min(90*time.Second, s.opts.IdleTimeout),
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
	})
	guarded := transport.DialContext
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		if r, ok := ctx.Value(requestKey{}).(*request); ok {
			// net/http would go on dialing after the client has left.
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(r.Context(), cancel)()
		}
		return s.dial(ctx, scope, address, guarded)
	}
	return transport
}
