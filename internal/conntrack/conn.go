package conntrack

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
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
	if c.entry.Redactor != nil && err != io.EOF { //nolint:errorlint // callers compare io.EOF with ==
		return c.entry.Redactor.Redact(err)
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

// tcpConn has every exported method of *net.TCPConn. It does not embed one,
// because net.Buffers would then find an unexported method and bypass Write.
type tcpConn struct {
	socketConn
	tcpOptions
	tcp *net.TCPConn
}

type tcpOptions interface {
	File() (*os.File, error)
	MultipathTCP() (bool, error)
	SetKeepAlive(bool) error
	SetKeepAliveConfig(net.KeepAliveConfig) error
	SetKeepAlivePeriod(time.Duration) error
	SetLinger(int) error
	SetNoDelay(bool) error
	SetReadBuffer(int) error
	SetWriteBuffer(int) error
}

// WriteTo is what io.Copy uses in place of Read.
func (c *tcpConn) WriteTo(w io.Writer) (int64, error) {
	n, err := c.tcp.WriteTo(w)
	return n, c.explain(err)
}

// ReadFrom is what io.Copy uses in place of Write.
func (c *tcpConn) ReadFrom(r io.Reader) (int64, error) {
	n, err := c.tcp.ReadFrom(r)
	return n, c.explain(err)
}

type packetReadWriter interface {
	ReadFrom(p []byte) (int, net.Addr, error)
	WriteTo(p []byte, addr net.Addr) (int, error)
}

// packetConn is a net.PacketConn as well as a net.Conn.
type packetConn struct {
	conn
	packets packetReadWriter
}

func (c *packetConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, addr, err := c.packets.ReadFrom(p)
	return n, addr, c.explain(err)
}

func (c *packetConn) WriteTo(p []byte, addr net.Addr) (int, error) {
	n, err := c.packets.WriteTo(p, addr)
	return n, c.explain(err)
}

// udpConn has every method of *net.UDPConn. Unlike tcpConn it embeds the socket,
// because net.Buffers would otherwise split one datagram into several.
type udpConn struct {
	packetConn
	udpMethods
}

// These two types embed the socket deeper than conn, whose methods therefore win.
type (
	udpMethods struct{ udpSocket }
	udpSocket  struct{ *net.UDPConn }
)

func (c *udpConn) SyscallConn() (syscall.RawConn, error) { return c.wrapRawConn(c.UDPConn) }

func (c *udpConn) ReadFromUDP(p []byte) (int, *net.UDPAddr, error) {
	n, addr, err := c.UDPConn.ReadFromUDP(p)
	return n, addr, c.explain(err)
}

func (c *udpConn) ReadFromUDPAddrPort(p []byte) (int, netip.AddrPort, error) {
	n, addr, err := c.UDPConn.ReadFromUDPAddrPort(p)
	return n, addr, c.explain(err)
}

func (c *udpConn) ReadMsgUDP(p, oob []byte) (n, oobn, flags int, addr *net.UDPAddr, err error) {
	n, oobn, flags, addr, err = c.UDPConn.ReadMsgUDP(p, oob)
	return n, oobn, flags, addr, c.explain(err)
}

func (c *udpConn) ReadMsgUDPAddrPort(p, oob []byte) (n, oobn, flags int, addr netip.AddrPort, err error) {
	n, oobn, flags, addr, err = c.UDPConn.ReadMsgUDPAddrPort(p, oob)
	return n, oobn, flags, addr, c.explain(err)
}

func (c *udpConn) WriteToUDP(p []byte, addr *net.UDPAddr) (int, error) {
	n, err := c.UDPConn.WriteToUDP(p, addr)
	return n, c.explain(err)
}

func (c *udpConn) WriteToUDPAddrPort(p []byte, addr netip.AddrPort) (int, error) {
	n, err := c.UDPConn.WriteToUDPAddrPort(p, addr)
	return n, c.explain(err)
}

func (c *udpConn) WriteMsgUDP(p, oob []byte, addr *net.UDPAddr) (n, oobn int, err error) {
	n, oobn, err = c.UDPConn.WriteMsgUDP(p, oob, addr)
	return n, oobn, c.explain(err)
}

func (c *udpConn) WriteMsgUDPAddrPort(p, oob []byte, addr netip.AddrPort) (n, oobn int, err error) {
	n, oobn, err = c.UDPConn.WriteMsgUDPAddrPort(p, oob, addr)
	return n, oobn, c.explain(err)
}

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
