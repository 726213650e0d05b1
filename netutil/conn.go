package netutil

import (
	"net"
	"syscall"

	"github.com/dialfence/dialfence/internal/failure"
)

// wrap returns the link's connection with a Close that also forgets the link.
// Callers test for optional methods, so each kind of connection keeps its own.
func wrap(l *link, mark failure.Mark) net.Conn {
	switch c := l.conn.(type) {
	case *net.TCPConn:
		return &tcpConn{c, mark, l}
	case *net.UDPConn:
		return &udpConn{c, mark, l}
	case socket:
		return &socketConn{c, mark, l}
	case halfCloser:
		return &halfCloserConn{c, mark, l}
	case packetConn:
		return &packetConnConn{c, mark, l}
	}
	return &plainConn{l.conn, mark, l}
}

// What an Options.Connect that wraps its connections may still offer.
type (
	halfCloser interface {
		net.Conn
		CloseWrite() error
	}
	socket interface {
		halfCloser
		syscall.Conn
		CloseRead() error
	}
	packetConn interface {
		net.Conn
		net.PacketConn
	}
)

type (
	tcpConn struct {
		*net.TCPConn
		failure.Mark
		link *link
	}
	udpConn struct {
		*net.UDPConn
		failure.Mark
		link *link
	}
	socketConn struct {
		socket
		failure.Mark
		link *link
	}
	halfCloserConn struct {
		halfCloser
		failure.Mark
		link *link
	}
	packetConnConn struct {
		packetConn
		failure.Mark
		link *link
	}
	plainConn struct {
		net.Conn
		failure.Mark
		link *link
	}
)

func (c *tcpConn) Close() error        { return c.link.Close() }
func (c *udpConn) Close() error        { return c.link.Close() }
func (c *socketConn) Close() error     { return c.link.Close() }
func (c *halfCloserConn) Close() error { return c.link.Close() }
func (c *packetConnConn) Close() error { return c.link.Close() }
func (c *plainConn) Close() error      { return c.link.Close() }
