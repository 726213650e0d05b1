package wsdial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/tlsclient"
	"github.com/dialfence/dialfence/netutil"
)

// handshake upgrades conn to a WebSocket, and closes it if that fails.
//
// The connection is dialed beforehand and not by net/http, so that nothing can
// cause a second lookup, and so that a timeout here is known to be the handshake's.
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
	return nil, markHandshakeFailure(ctx, conn, err)
}

// markHandshakeFailure records what a tenant may learn of err. A caller may pass
// on a HandshakeError or a StatusError alone, so each also gets a mark of its own.
func markHandshakeFailure(ctx context.Context, conn net.Conn, err error) error {
	entry := conntrack.Find(conn) // nil if the Dialer is unenforced
	disclosable := entry != nil && entry.Disclosable
	if rejected, ok := errors.AsType[*HandshakeError](err); ok {
		rejected.rejection = failure.NewRejection(disclosable)
		return netutil.MarkRejected(conn, err)
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		status.outage = failure.NewOutage(disclosable)
	}
	return netutil.MarkUnreachable(conn, fmt.Errorf("%w: %w", ErrUnreachable, interrupted(ctx, err)))
}

// interrupted returns the context's error if it has ended, since err is then
// only the result of our closing the connection.
func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return remoteError{err}
}

func (e endpoint) upgrade(ctx context.Context, conn net.Conn, creds Credentials, opts *Options) (*websocket.Conn, error) {
	if e.secure() {
		var err error
		if conn, err = tlsclient.Handshake(ctx, conn, e.tlsConfig(creds.TLS)); err != nil {
			return nil, err
		}
	}

	header := opts.canonicalHeader()
	if creds.Token != "" {
		header.Set("Authorization", "Bearer "+creds.Token)
	}
	// TLS is in place, so net/http gets a plain URL. The Host header defaults to the canonical host.
	u := *e.url
	u.Scheme, u.Host, u.RawQuery = "ws", e.authority(), strings.ReplaceAll(u.RawQuery, " ", "%20")
	transport := &handshakeTransport{conn: &watchedConn{Conn: conn}}
	ws, _, err := websocket.Dial(ctx, u.String(), &websocket.DialOptions{ //nolint:bodyclose // websocket.Dial owns the body
		HTTPClient:   &http.Client{Transport: transport},
		HTTPHeader:   header,
		Host:         header.Get("Host"),
		Subprotocols: opts.Subprotocols,
	})
	switch {
	case err == nil:
		transport.stream.accepted = true
		return ws, nil
	case transport.err != nil:
		return nil, transport.err // without the wrapping of net/http, which quotes the query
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
	config := tlsclient.Config(given, e.target.Host)
	config.MinVersion = max(config.MinVersion, tls.VersionTLS12)
	config.NextProtos = []string{"http/1.1"} // a configuration shared with an HTTP client offers h2
	return config
}

// maxHeader limits the header of the server's response.
const maxHeader = 64 << 10

// handshakeTransport sends one request over conn. Any response but an upgrade is an error,
// so no redirect is followed and no body is waited for.
type handshakeTransport struct {
	conn   *watchedConn
	stream upgradedStream
	err    error
}

// An upgradedStream is empty until the upgrade is accepted. After a faulty one,
// websocket.Dial would otherwise spend seconds waiting for a body to quote.
type upgradedStream struct {
	io.ReadWriteCloser
	accepted bool
}

func (s *upgradedStream) Read(p []byte) (int, error) {
	if !s.accepted {
		return 0, io.EOF
	}
	return s.ReadWriteCloser.Read(p)
}

func (t *handshakeTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return t.conn, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeader,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.err = err
		if req.Context().Err() == nil && t.conn.answered.Load() && (t.conn.notHTTP.Load() || !t.conn.failed.Load()) {
			t.err = &HandshakeError{cause: remoteError{err}}
		}
		return nil, t.err
	}

	stream, writable := resp.Body.(io.ReadWriteCloser)
	switch code := resp.StatusCode; {
	case code == http.StatusSwitchingProtocols && writable:
		t.stream.ReadWriteCloser, resp.Body = stream, &t.stream
		return resp, nil
	case code/100 == 5 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests:
		t.err = &StatusError{StatusCode: code, RetryAfter: parseRetryAfter(resp.Header.Get("Retry-After"))}
	default:
		t.err = &HandshakeError{StatusCode: code}
	}
	resp.Body.Close()
	return nil, t.err
}

// parseRetryAfter reads a number of seconds or a date. It returns 0 for anything else.
func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// A watchedConn tells a response that cannot be read as HTTP from a connection
// that broke, which the errors of net/http do not.
type watchedConn struct {
	net.Conn
	answered atomic.Bool // the server sent something
	notHTTP  atomic.Bool // and it does not begin as HTTP does
	failed   atomic.Bool // a read failed
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.answered.Load() {
		const start = "HTTP/"
		c.notHTTP.Store(!strings.HasPrefix(start, string(p[:min(n, len(start))])))
		c.answered.Store(true)
	}
	if err != nil {
		c.failed.Store(true)
	}
	return n, err
}
