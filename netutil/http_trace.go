package netutil

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
)

// spareDialTime is how long a dial may go on after another connection has served
// its request. Ending it at once would keep a busy client's pool from growing.
const spareDialTime = time.Second

// A requestTrace follows one request of a Client through net/http.
//
// net/http detaches a dial from its request, so an abandoned request would leave
// its sockets open until the dial times out. It also does not say which
// connection an error came from, and that decides what a tenant may be told.
type requestTrace struct {
	https    bool
	dials    context.Context // ends when the request's dials must
	endDials context.CancelFunc

	mu         sync.Mutex
	dialing    int
	handshakes []pendingHandshake
	failedTLS  net.Conn // a connection whose TLS handshake failed
	conn       net.Conn // the connection that the request was sent on
}

// A pendingHandshake is a connection that is closed if the dials end before its TLS handshake does.
type pendingHandshake struct {
	conn net.Conn
	keep func() bool
}

type requestTraceKey struct{}

// tracedRoundTrip sends req, and also returns the connection that it used.
func tracedRoundTrip(transport *http.Transport, req *http.Request) (*http.Response, net.Conn, error) {
	t := &requestTrace{https: req.URL.Scheme == "https"}
	t.dials, t.endDials = context.WithCancel(context.Background())
	ctx := httptrace.WithClientTrace(context.WithValue(req.Context(), requestTraceKey{}, t), &httptrace.ClientTrace{
		GetConn:          func(string) { t.setConn(nil) }, // a retry starts afresh
		GotConn:          func(info httptrace.GotConnInfo) { t.setConn(info.Conn) },
		TLSHandshakeDone: t.handshakeDone,
	})
	resp, err := transport.RoundTrip(req.WithContext(ctx))

	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && t.dialing+len(t.handshakes) > 0 {
		time.AfterFunc(spareDialTime, t.endDials)
	} else {
		t.endDials()
	}
	if err != nil {
		return nil, nil, t.explain(err)
	}
	resp.Request = req
	return resp, t.conn, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// endWithRequest ties each call of dial to the request that caused it.
func endWithRequest(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		t := ctx.Value(requestTraceKey{}).(*requestTrace)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(t.dials, cancel)
		defer stop()

		t.dialStarted()
		defer func() { t.dialDone(conn) }()
		return dial(ctx, network, address)
	}
}

func (t *requestTrace) dialStarted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dialing++
}

func (t *requestTrace) dialDone(conn net.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dialing--
	if conn != nil && t.https {
		keep := context.AfterFunc(t.dials, func() { conn.Close() })
		t.handshakes = append(t.handshakes, pendingHandshake{conn, keep})
	}
}

// handshakeDone is not told which connection it is for. In the rare case that a
// retry has started a second one, it keeps both, and TLSHandshakeTimeout applies.
func (t *requestTrace) handshakeDone(_ tls.ConnectionState, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && len(t.handshakes) == 1 {
		t.failedTLS = t.handshakes[0].conn
	}
	for _, h := range t.handshakes {
		h.keep()
	}
	t.handshakes = nil
}

func (t *requestTrace) setConn(conn net.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conn = conn
}

// explain marks a failure of TLS as wsdial does, and adds a revocation to any other error.
func (t *requestTrace) explain(err error) error {
	if t.conn == nil && t.failedTLS != nil {
		return markTLSFailure(t.failedTLS, err)
	}
	// In TLS 1.3, a server rejects a client certificate only after the client's handshake has ended.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && t.conn != nil {
		return MarkUnreachable(t.conn, err)
	}
	return withRevocation(t.conn, err)
}

// markTLSFailure is like MarkUnreachable, but has special cases for two errors that
// callers test for without errors.As, and would miss inside a wrapper.
func markTLSFailure(conn net.Conn, err error) error {
	switch e := err.(type) { //nolint:errorlint // only an unwrapped error has such callers
	case *tls.CertificateVerificationError:
		kind := failure.Unreachable.If(conntrack.Find(conn).Disclosable)
		return &tls.CertificateVerificationError{UnverifiedCertificates: e.UnverifiedCertificates, Err: failure.Mark(kind, e.Err)}
	case tls.RecordHeaderError:
		if string(e.RecordHeader[:]) == "HTTP/" {
			err = http.ErrSchemeMismatch // as http.Client would have reported it
		}
	}
	return MarkUnreachable(conn, err)
}
