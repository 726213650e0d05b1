// Package tlsclient starts TLS on a connection that is already open.
package tlsclient

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/dialfence/dialfence/internal/host"
)

// Config returns a copy of config, which may be nil, in which ServerName defaults to h.
func Config(config *tls.Config, h host.Host) *tls.Config {
	if config = config.Clone(); config == nil {
		config = &tls.Config{}
	}
	if config.ServerName == "" {
		config.ServerName = h.String()
	}
	return config
}

// Handshake returns a *tls.Conn on conn, and closes conn if the handshake fails.
func Handshake(ctx context.Context, conn net.Conn, config *tls.Config) (net.Conn, error) {
	tlsConn := tls.Client(conn, config)
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return tlsConn, nil
}
