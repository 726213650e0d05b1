package conntrack

import (
	"crypto/tls"
	"net"
)

// Abort closes conn at once. It discards unsent data by resetting a TCP
// connection, and sends no TLS close_notify, which a peer could stall.
func Abort(conn net.Conn) { _ = abort(conn) }

func abort(conn net.Conn) error {
	switch c := conn.(type) {
	case *tls.Conn:
		return abort(c.NetConn())
	case tracked:
		return c.trackedEntry().abort()
	}
	if tcp, ok := findLayer[interface{ SetLinger(int) error }](conn); ok {
		_ = tcp.SetLinger(0) // it fails only if the socket is already closed
	}
	return conn.Close()
}

// Find returns the entry of a tracked connection, or nil. It looks inside
// a *tls.Conn, and any other wrapper that has a NetConn method.
func Find(conn net.Conn) *Entry {
	if c, ok := findLayer[tracked](conn); ok {
		return c.trackedEntry()
	}
	return nil
}

// findLayer returns the outermost layer of conn that is a T.
func findLayer[T any](conn net.Conn) (layer T, ok bool) {
	for {
		if layer, ok = conn.(T); ok {
			return layer, true
		}
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			return layer, false
		}
		conn = wrapper.NetConn()
	}
}
