package netutil

import (
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/dialfence/dialfence/internal/failure"
)

// wrap returns the link's connection as its user gets it. Callers test for
// optional methods, so each kind of connection keeps its own.
func wrap(l *link, mark failure.Mark) net.Conn {
	g := guarded{mark, l}
	switch c := l.conn.(type) {
	case *net.TCPConn:
		return &tcpConn{g, tcpMethods{c}}
	case *net.UDPConn:
		return &udpConn{g, udpMethods{c}}
	}

	// An Options.Connect that wraps its connections may still offer some of them.
	plain := plainConn{g, connMethods{l.conn}}
	switch c := l.conn.(type) {
	case socket:
		return &socketConn{plain, c}
	case halfCloser:
		return &halfCloserConn{plain, c}
	case packeter:
		return &packetConn{plain, c}
	}
	return &plain
}

// guarded has the methods that differ from those of the connection inside.
type guarded struct {
	failure.Mark
	link *link
}

func (g *guarded) Read(p []byte) (int, error) {
	n, err := g.link.conn.Read(p)
	return n, g.explain(err)
}

func (g *guarded) Write(p []byte) (int, error) {
	n, err := g.link.conn.Write(p)
	return n, g.explain(err)
}

func (g *guarded) Close() error { return g.link.Close() }

// WriteTo and ReadFrom are what io.Copy uses in place of Read and Write.

func (c *tcpConn) WriteTo(w io.Writer) (int64, error) {
	n, err := c.TCPConn.WriteTo(w)
	return n, c.explain(err)
}

func (c *tcpConn) ReadFrom(r io.Reader) (int64, error) {
	n, err := c.TCPConn.ReadFrom(r)
	return n, c.explain(err)
}

// explain adds the refusal to an error of a connection that a change of policy closed.
func (g *guarded) explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal := g.link.refusal.Load(); refusal != nil {
		return fmt.Errorf("%w after a change of policy: %w", net.ErrClosed, *refusal)
	}
	return err
}

// The connection inside is embedded one level deeper than guarded, whose methods therefore win.
type (
	tcpConn struct {
		guarded
		tcpMethods
	}
	udpConn struct {
		guarded
		udpMethods
	}
	plainConn struct {
		guarded
		connMethods
	}

	tcpMethods  struct{ *net.TCPConn }
	udpMethods  struct{ *net.UDPConn }
	connMethods struct{ net.Conn }
)

type (
	socketConn struct {
		plainConn
		socket
	}
	halfCloserConn struct {
		plainConn
		halfCloser
	}
	packetConn struct {
		plainConn
		packeter
	}

	halfCloser interface{ CloseWrite() error }
	socket     interface {
		halfCloser
		syscall.Conn
		CloseRead() error
	}
	packeter interface {
		ReadFrom(p []byte) (int, net.Addr, error)
		WriteTo(p []byte, addr net.Addr) (int, error)
	}
)
