package wsdial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/coder/websocket"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
	"github.com/dialfence/dialfence/netutil"
)

// Dial connects to a ws or wss URL without user info. opts may be nil.
//
// The context and the timeout limit the dial only, not the connection that it
// returns. Reading a message over [Options.MaxMessage] from that connection
// fails with websocket.ErrMessageTooBig.
func Dial(ctx context.Context, d *netutil.Dialer, url string, opts *Options) (*websocket.Conn, error) {
	opts = opts.withDefaults()
	ctx, cancel := opts.withTimeout(ctx)
	defer cancel()

	e, err := checkEndpoint(ctx, d, url)
	if err != nil {
		return nil, d.Redact(e.wrap(err))
	}
	ws, _, err := e.open(ctx, d, opts)
	return ws, d.Redact(e.wrap(err))
}

// An endpoint is a parsed ws or wss URL.
type endpoint struct {
	url    *url.URL
	target host.Target
}

func (e endpoint) secure() bool { return e.url.Scheme == "wss" }

// wrap says where an error happened, leaving out the path and query, which may be secret.
func (e endpoint) wrap(err error) error {
	switch {
	case err == nil:
		return nil
	case e.url == nil:
		return fmt.Errorf("wsdial: %w", err)
	}
	return fmt.Errorf("wsdial: %s://%s: %w", e.url.Scheme, e.target, err)
}

// checkEndpoint parses a URL and checks it against the policy, without I/O.
func checkEndpoint(ctx context.Context, d *netutil.Dialer, rawURL string) (endpoint, error) {
	u, t, err := host.ParseURL(rawURL)
	if errors.Is(err, host.ErrScheme) || err == nil && u.Scheme != "ws" && u.Scheme != "wss" {
		err = errors.New("the URL's scheme must be ws or wss")
	}
	if err != nil {
		return endpoint{}, fmt.Errorf("%w: %w", netutil.ErrInvalidTarget, err)
	}
	return endpoint{u, t}, d.Check(ctx, t.String())
}

// open returns the WebSocket and the Dialer's connection beneath it.
func (e endpoint) open(ctx context.Context, d *netutil.Dialer, opts *Options) (*websocket.Conn, net.Conn, error) {
	if err := opts.checkHeader(); err != nil {
		return nil, nil, err
	}
	creds, err := opts.credentials(ctx, e.secure())
	if err != nil {
		return nil, nil, err
	}
	conn, err := e.connect(ctx, d, opts)
	if err != nil {
		return nil, nil, err
	}
	ws, err := e.handshake(ctx, conn, creds, opts)
	if err != nil {
		return nil, nil, err
	}
	ws.SetReadLimit(max(opts.MaxMessage, -1))
	return ws, conn, nil
}

func (e endpoint) connect(ctx context.Context, d *netutil.Dialer, opts *Options) (conn net.Conn, err error) {
	if !e.secure() {
		ctx = proxydial.WithUse(ctx, proxydial.PlainHTTP)
	}
	if opts.Addrs != nil {
		conn, err = d.DialAddrs(ctx, "tcp", e.target.Name, opts.Addrs)
	} else {
		conn, err = d.DialContext(ctx, "tcp", e.target.String())
	}
	if err != nil && !errors.Is(err, netutil.ErrDenied) {
		// The Dialer's error, and not ErrUnreachable, decides what a tenant is told.
		return nil, failure.Mark(failure.KindOf(err), fmt.Errorf("%w: %w", ErrUnreachable, err))
	}
	return conn, err
}
