package conntrack

import (
	"io"
	"net"
	"syscall"
	"time"

	"github.com/dialfence/dialfence/internal/failure"
)

// wrap returns the entry's connection as its user gets it. Callers test for
// optional methods such as CloseWrite, so each kind of connection keeps its own.
func wrap(e *Entry) net.Conn {
	base := conn{e}
	switch c := e.conn.(type) {
	case *net.TCPConn:
		return &tcpConn{socketConn{halfCloseConn{base, c}, c}, c, c}
	case *net.UDPConn:
		return &udpConn{packetConn{base, c}, udpMethods{udpSocket{c}}}
	// A custom Options.Connect may wrap its connections, and still offer some of those methods.
	case socket:
		return &socketConn{halfCloseConn{base, c}, c}
	case halfCloser:
		return &halfCloseConn{base, c}
	case packetReadWriter:
		return &packetConn{base, c}
	}
	return &base
}

// tracked is implemented by every connection that wrap returns.
type tracked interface{ trackedEntry() *Entry }

// conn has the methods of net.Conn.
type conn struct{ entry *Entry }

func (c *conn) trackedEntry() *Entry { return c.entry }

// Read fails as soon as the connection is revoked, even if a layer below has buffered data.
func (c *conn) Read(p []byte) (int, error) {
	if err := c.entry.RevokedError(); err != nil {
		return 0, c.explain(err)
	}
	n, err := c.entry.conn.Read(p)
	return n, c.explain(err)
}

func (c *conn) Write(p []byte) (int, error) {
	if err := c.entry.RevokedError(); err != nil {
		return 0, c.explain(err)
	}
	n, err := c.entry.conn.Write(p)
	return n, c.explain(err)
}

func (c *conn) Close() error                      { return c.explain(c.entry.close()) }
func (c *conn) LocalAddr() net.Addr               { return c.entry.conn.LocalAddr() }
func (c *conn) RemoteAddr() net.Addr              { return c.entry.conn.RemoteAddr() }
func (c *conn) SetDeadline(t time.Time) error     { return c.explain(c.entry.conn.SetDeadline(t)) }
func (c *conn) SetReadDeadline(t time.Time) error { return c.explain(c.entry.conn.SetReadDeadline(t)) }
func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.explain(c.entry.conn.SetWriteDeadline(t))
}

// explain replaces the error of a revoked connection with the reason, and redacts it if asked to.
func (c *conn) explain(err error) error {
	if err == nil {
		return nil
	}
	if revoked := c.entry.RevokedError(); revoked != nil {
		err = revoked
	}
	if c.entry.Redact && err != io.EOF { //nolint:errorlint // callers compare io.EOF with ==
		return failure.Redact(err)
	}
	return err
}

type halfCloser interface{ CloseWrite() error }

type halfCloseConn struct {
	conn
	halfCloser halfCloser
}

func (c *halfCloseConn) CloseWrite() error { return c.explain(c.halfCloser.CloseWrite()) }

type socket interface {
	halfCloser
	syscall.Conn
	CloseRead() error
}

type socketConn struct {
	halfCloseConn
	socket socket
}

func (c *socketConn) CloseRead() error                      { return c.explain(c.socket.CloseRead()) }
func (c *socketConn) SyscallConn() (syscall.RawConn, error) { return c.wrapRawConn(c.socket) }

func (c *conn) wrapRawConn(socket syscall.Conn) (syscall.RawConn, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, c.explain(err)
	}
	return rawConn{raw, c}, nil
}

type rawConn struct {
	raw  syscall.RawConn
	conn *conn
}

func (r rawConn) Control(f func(fd uintptr)) error    { return r.conn.explain(r.raw.Control(f)) }
func (r rawConn) Read(f func(fd uintptr) bool) error  { return r.conn.explain(r.raw.Read(f)) }
func (r rawConn) Write(f func(fd uintptr) bool) error { return r.conn.explain(r.raw.Write(f)) }
