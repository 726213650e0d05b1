package netutil

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
)

// TLSDialFunc returns a function that dials like [Dialer.DialContext] and then
// completes a TLS handshake, for clients whose dial hook replaces their own TLS.
// Its connections are *tls.Conn, and [Options.Timeout] covers the handshake.
//
// config is copied, and may be nil. An empty ServerName is the host dialed.
func (d *Dialer) TLSDialFunc(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	config = config.Clone()
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		t, err := d.parse(network, address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := d.withTimeout(ctx)
		defer cancel()
		conn, err := d.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		tlsConn, err := handshakeTLS(ctx, conn, clientTLS(config, t.Host))
		if err != nil {
			return nil, &failure.Error{Kind: failure.Unreachable.If(failure.Disclosable(conn)), Err: err}
		}
		return tlsConn, nil
	}
}

// clientTLS returns a copy of config, which may be nil, for connecting to h.
func clientTLS(config *tls.Config, h host.Host) *tls.Config {
	if config = config.Clone(); config == nil {
		config = &tls.Config{}
	}
	if config.ServerName == "" {
		config.ServerName = h.String()
	}
	return config
}

// handshakeTLS starts TLS on conn, and closes conn if that fails.
func handshakeTLS(ctx context.Context, conn net.Conn, config *tls.Config) (net.Conn, error) {
	tlsConn := tls.Client(conn, config)
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return tlsConn, nil
}
