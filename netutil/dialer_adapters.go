package netutil

// This file has DialContext in the other shapes that client libraries take.

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/dialfence/dialfence/internal/tlsclient"
)

// Dial is [Dialer.DialContext] for a hook that has no context, as those of
// nats.go and golang.org/x/net/proxy. [Options.Timeout] still limits the dial.
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// DialTCP is [Dialer.DialContext] for grpc.WithContextDialer. That option replaces
// gRPC's support for HTTPS_PROXY and Unix sockets, so with [Options.Unenforced]
// DialTCP supplies both.
func (d *Dialer) DialTCP(ctx context.Context, address string) (net.Conn, error) {
	if d.unenforced() && d.via == nil {
		return d.dialAsGRPC(ctx, address)
	}
	return d.DialContext(ctx, "tcp", address)
}

// DialByName is [Dialer.DialContext] for a client that later dials its
// connection's RemoteAddr, as pgx does to cancel a query. That is address itself
// here, and not an IP address, which listing a name does not permit.
func (d *Dialer) DialByName(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &namedConn{conn, namedAddr{network, address}}, nil
}

type namedConn struct {
	net.Conn
	addr namedAddr
}

func (c *namedConn) RemoteAddr() net.Addr { return c.addr }
func (c *namedConn) NetConn() net.Conn    { return c.Conn }

type namedAddr struct{ network, address string }

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return a.address }

// SkipLookup replaces a client's own lookup, such as pgx's LookupFunc. It returns
// the name itself, so that the Dialer gets to check the name and to resolve it.
func SkipLookup(_ context.Context, host string) ([]string, error) { return []string{host}, nil }

// StopOnRefusal wraps the retry policy of retryablehttp or Vault, which would
// otherwise retry [ErrDenied] until the deadline, and then report the deadline.
func StopOnRefusal(retry func(context.Context, *http.Response, error) (bool, error)) func(context.Context, *http.Response, error) (bool, error) {
	return func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if errors.Is(err, ErrDenied) {
			return false, err
		}
		return retry(ctx, resp, err)
	}
}

// TLSDialFunc returns a function that dials like [Dialer.DialContext] and then
// completes a TLS handshake, for clients whose dial hook replaces their own TLS.
// Its connections are *tls.Conn, and [Options.Timeout] covers the handshake.
//
// config is copied, and may be nil. Its ServerName defaults to the host dialed.
func (d *Dialer) TLSDialFunc(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	config = config.Clone()
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		target, err := d.parse(network, address)
		if d.unenforced() && err != nil {
			target.Name, _, _ = net.SplitHostPort(address) // the dial reports any error
		} else if err != nil {
			return nil, d.Redact(err)
		}
		ctx, cancel := d.withTimeout(ctx)
		defer cancel()
		conn, err := d.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		tlsConn, err := tlsclient.Handshake(ctx, conn, tlsclient.Config(config, target.Host))
		if d.unenforced() {
			return tlsConn, err
		}
		return tlsConn, MarkUnreachable(conn, err)
	}
}
