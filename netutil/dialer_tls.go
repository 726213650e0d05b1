package netutil

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/dialfence/dialfence/internal/tlsclient"
)

// TLSDialFunc returns a function that dials like [Dialer.DialContext] and then
// completes a TLS handshake, for clients whose dial hook replaces their own TLS.
// Its connections are *tls.Conn, and [Options.Timeout] covers the handshake.
//
// config is copied, and may be nil. Its ServerName defaults to the host dialed.
func (d *Dialer) TLSDialFunc(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	config = config.Clone()
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		target, err := d.parse(network, address)
		if err != nil {
			return nil, d.Redact(err)
		}
		ctx, cancel := d.withTimeout(ctx)
		defer cancel()
		conn, err := d.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		tlsConn, err := tlsclient.Handshake(ctx, conn, tlsclient.Config(config, target.Host))
		return tlsConn, MarkUnreachable(conn, err)
	}
}
