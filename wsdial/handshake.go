package wsdial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/dialfence/dialfence/internal/failure"
)

// maxHeader bounds the header of the server's answer.
const maxHeader = 64 << 10

// handshake upgrades conn to a WebSocket, and closes it if that fails.
//
// The connection is dialed beforehand and not by net/http, so that nothing can
// cause a second lookup, and a timeout is known to be of this stage.
func (e endpoint) handshake(ctx context.Context, conn net.Conn, creds Credentials, opts *Options) (*websocket.Conn, error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	ws, err := e.upgrade(ctx, conn, creds, opts)
	if !stop() && err == nil {
		ws.CloseNow()
		err = ctx.Err()
	}
	if err == nil {
		return ws, nil
	}
	conn.Close()

	kind := failure.Unreachable
	if _, rejected := errors.AsType[*HandshakeError](err); rejected {
		kind = failure.HandshakeRejected
	} else {
		err = fmt.Errorf("%w: %w", ErrUnreachable, interrupted(ctx, err))
	}
	return nil, &failure.Error{Kind: kind.If(failure.Disclosable(conn)), Err: err}
}

// interrupted returns the context's error if it has ended, since err is then
// only the echo of our closing the connection.
func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return remoteError{err}
}

func (e endpoint) upgrade(ctx context.Context, conn net.Conn, creds Credentials, opts *Options) (*websocket.Conn, error) {
	if e.secure() {
		tlsConn := tls.Client(conn, e.tlsConfig(creds.TLS))
		if err := tlsConn.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		conn = tlsConn
	}

	header := opts.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	if creds.Token != "" {
		header.Set("Authorization", "Bearer "+creds.Token)
	}
	// TLS is in place, so net/http gets a plain URL. The Host header is the canonical host.
	u := *e.url
	u.Scheme, u.Host = "ws", e.authority()
	trip := &oneTrip{conn: &watchedConn{Conn: conn}}
	ws, _, err := websocket.Dial(ctx, u.String(), &websocket.DialOptions{ //nolint:bodyclose // websocket.Dial owns the body
		HTTPClient:   &http.Client{Transport: trip},
		HTTPHeader:   header,
		Subprotocols: opts.Subprotocols,
	})
	switch {
	case err == nil:
		return ws, nil
	case trip.err != nil:
		return nil, trip.err // without the wrapping of net/http, which quotes the query
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, &HandshakeError{StatusCode: http.StatusSwitchingProtocols, cause: remoteError{err}}
}

// authority returns the host as the server should see it.
func (e endpoint) authority() string {
	t := e.target
	t.Rooted = false
	if e.secure() {
		return strings.TrimSuffix(t.String(), ":443")
	}
	return strings.TrimSuffix(t.String(), ":80")
}

func (e endpoint) tlsConfig(given *tls.Config) *tls.Config {
	config := given.Clone()
	if config == nil {
		config = &tls.Config{}
	}
	if config.ServerName == "" {
		config.ServerName = e.target.Host.String()
	}
	config.MinVersion = max(config.MinVersion, tls.VersionTLS12)
	config.NextProtos = []string{"http/1.1"} // a configuration shared with an HTTP client offers h2
	return config
}

// oneTrip sends one request over conn. Any answer but an upgrade is an error,
// so no redirect is followed and no body is waited for.
type oneTrip struct {
	conn *watchedConn
	err  error
}

func (o *oneTrip) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return o.conn, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeader,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		o.err = err
		if req.Context().Err() == nil && o.conn.answered.Load() && (o.conn.foreign.Load() || !o.conn.failed.Load()) {
			o.err = &HandshakeError{cause: remoteError{err}}
		}
		return nil, o.err
	}

	_, writable := resp.Body.(io.Writer)
	switch code := resp.StatusCode; {
	case code == http.StatusSwitchingProtocols && writable:
		return resp, nil
	case code/100 == 5 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests:
		o.err = errors.New(statusText(code))
	default:
		o.err = &HandshakeError{StatusCode: code}
	}
	resp.Body.Close()
	return nil, o.err
}

// A watchedConn tells an answer that cannot be read as HTTP from a connection
// that broke, which the errors of net/http do not.
type watchedConn struct {
	net.Conn
	answered atomic.Bool // the server sent something
	foreign  atomic.Bool // and it does not begin as HTTP does
	failed   atomic.Bool // a read failed
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.answered.Load() {
		const start = "HTTP/"
		c.foreign.Store(!strings.HasPrefix(start, string(p[:min(n, len(start))])))
		c.answered.Store(true)
	}
	if err != nil {
		c.failed.Store(true)
	}
	return n, err
}
