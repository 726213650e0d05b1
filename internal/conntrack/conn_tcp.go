package conntrack

import (
	"io"
	"net"
	"os"
	"time"
)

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
