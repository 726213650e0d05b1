package egressproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// ErrOpenProxy is the error of serving a network address to any client that can reach it.
var ErrOpenProxy = errors.New(`a proxy that is not on loopback needs credentials, client certificates, or source rules that list its clients and end in "deny all;"`)

// CheckListener returns the [ErrOpenProxy] that [Server.Serve] would, or nil. Use
// it to fail before the program reports that it is ready.
func (s *Server) CheckListener(ln net.Listener) error {
	if isLocalOnly(ln.Addr()) || s.auth.required() || s.opts.Sources != nil && s.opts.Sources.RefusesUnlisted() {
		return nil
	}
	return fmt.Errorf("listening on %s: %w", ln.Addr(), ErrOpenProxy)
}

func isLocalOnly(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback() || addr.Network() == "unix"
}

// A listener tracks the connections that it accepts, and turns away those past MaxConns.
type listener struct {
	net.Listener
	server *Server
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		client, ok := l.server.conns.add(conn)
		switch {
		case !ok:
			l.turnAway(conn)
		case l.server.opts.TLS != nil:
			return tls.Server(client, l.server.opts.TLS), nil
		default:
			return client, nil
		}
	}
}

const overloadedResponse = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n" +
	"Proxy-Status: " + proxyName + "; error=connection_limit_reached\r\n\r\n"

// turnAway closes conn as cheaply as it can: it reads no request, and does no TLS
// handshake.
func (l *listener) turnAway(conn net.Conn) {
	defer conn.Close()
	l.server.report(Event{Client: conn.RemoteAddr().String(), Result: ResultOverloaded, Status: http.StatusServiceUnavailable})
	if l.server.opts.TLS == nil {
		_, _ = io.WriteString(conn, overloadedResponse) // fits in a new socket's buffer, so it cannot block
	}
}
