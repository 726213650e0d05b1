package wsdial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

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
	disclosable := conntrack.Find(conn).Disclosable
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
