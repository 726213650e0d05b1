package egressproxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/dialfence/dialfence/netutil"
)

// A tunnel joins a client to its target after a CONNECT request.
type tunnel struct {
	server *Server
	client *clientConn
	target net.Conn
	event  Event // who asked for what, to report a revocation

	// request is nil once the tunnel is open, so that an idle tunnel does not keep it in memory.
	request atomic.Pointer[request]

	stopWatching func() bool  // stops watching for the client's connection to be closed
	finished     atomic.Int32 // directions that have ended
}

// connect serves a CONNECT request. It returns once the tunnel is open, which
// frees the buffers and the stack that net/http used for the request.
func (s *Server) connect(r *request) {
	t := &tunnel{server: s, client: r.Context().Value(clientConnKey{}).(*clientConn), event: r.event}
	t.request.Store(r)

	// The request's context would end if the client half-closed right after sending it.
	var err error
	t.target, err = s.dial(t.client.ctx, r.event.Scope, r.RequestURI, s.scopedDialer(r.event.Scope, t.observe).DialContext)
	if err != nil {
		r.fail(err)
		return
	}
	t.request.Store(nil)
	t.stopWatching = context.AfterFunc(t.client.ctx, func() { t.target.Close() })
	r.report(ResultAllowed, http.StatusOK, nil)
	if err := t.start(r.w); err != nil {
		t.close()
	}
}

// observe receives the Dialer's decisions about this tunnel.
func (t *tunnel) observe(_ context.Context, d netutil.Decision) {
	if r := t.request.Load(); r != nil {
		r.addDecision(d)
		return
	}
	if d.Revoked {
		// The Dialer closed the target's side, but both directions may be waiting for the client.
		t.client.Close()
		e := t.event
		e.Result, e.Decisions = ResultRevoked, []netutil.Decision{d}
		t.server.report(e)
	}
}

// start takes the client's connection from net/http, and starts a goroutine for each direction.
func (t *tunnel) start(w http.ResponseWriter) error {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	early, err := buffered.Peek(buffered.Reader.Buffered()) // sent without waiting for our answer
	if err != nil {
		return err
	}
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return err
	}
	go t.relay(t.target, client, bytes.Clone(early))
	go t.relay(client, t.target, nil)
	return nil
}

// relay sends first and then everything from src to dst, and passes on the end of the stream.
func (t *tunnel) relay(dst, src net.Conn, first []byte) {
	var err error
	if len(first) > 0 {
		err = write(dst, first)
	}
	if err == nil {
		err = copyStream(dst, src, t.client)
	}
	switch {
	case t.finished.Add(1) == 2:
		t.close()
	case errors.Is(err, errCannotWrite):
		// dst has gone, but what it sent before may still be on its way to src.
	case err != nil || errors.Is(closeWrite(dst), errNoHalfClose):
		t.close()
	}
}

func (t *tunnel) close() {
	t.stopWatching()
	t.client.Close()
	t.target.Close()
}
