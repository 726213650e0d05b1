package conntrack

import (
	"net"
	"net/netip"
	"syscall"
)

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
