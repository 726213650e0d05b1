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

	"github.com/dialfence/dialfence/internal/failure"
)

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
	u.Scheme, u.Host, u.RawQuery = "ws", e.authority(), strings.ReplaceAll(u.RawQuery, " ", "%20")
	trip := &oneTrip{conn: &watchedConn{Conn: conn}}
	ws, _, err := websocket.Dial(ctx, u.String(), &websocket.DialOptions{ //nolint:bodyclose // websocket.Dial owns the body
		HTTPClient:   &http.Client{Transport: trip},
		HTTPHeader:   header,
		Subprotocols: opts.Subprotocols,
	})
	switch {
	case err == nil:
		trip.stream.accepted = true
		return ws, nil
	case trip.err != nil:
		return nil, trip.err // without the wrapping of net/http, which quotes the query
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
