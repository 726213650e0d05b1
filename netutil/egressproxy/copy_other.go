//go:build !linux

package egressproxy

import "net"

// copyStream copies src to dst until src ends.
func copyStream(dst, src net.Conn, _ *clientConn) error { return copyBuffered(dst, src) }
