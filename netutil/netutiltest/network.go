package netutiltest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A Network is an in-memory network that records every attempt to connect. The
// zero Network has no listeners. It is safe for concurrent use.
type Network struct {
	mu        sync.Mutex
	listeners map[netip.AddrPort]*listener
	attempts  []string
}

// Listen returns a listener at "ip:port", which may be any address. It panics
// if address is malformed or in use.
func (n *Network) Listen(address string) net.Listener {
	addr := netip.MustParseAddrPort(address)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[addr] != nil {
		panic("netutiltest: " + address + " is in use")
	}
	if n.listeners == nil {
		n.listeners = make(map[netip.AddrPort]*listener)
	}
	l := &listener{network: n, addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[addr] = l
	return l
}

// Connect has the signature of netutil.Options.Connect. It records address and
// connects to the listener there. If there is none, it fails with ECONNREFUSED.
//
// It blocks until the listener accepts. To simulate a host that drops packets,
// listen at its address and never call Accept.
func (n *Network) Connect(ctx context.Context, network, address string) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(address)
	n.mu.Lock()
	n.attempts = append(n.attempts, address)
	l, count := n.listeners[addr], len(n.attempts)
	n.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("netutiltest: %q is not ip:port: %w", address, err)
	}

	err = syscall.ECONNREFUSED
	if l != nil && ctx.Err() == nil {
		local := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(32768+count%32768))
		client, server := newPipe(local, addr)
		select {
		case l.conns <- server:
			return client, nil
		case <-l.closed:
		case <-ctx.Done():
		}
		client.Close()
		server.Close()
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return nil, &net.OpError{Op: "dial", Net: network, Addr: net.TCPAddrFromAddrPort(addr), Err: err}
}

// Attempts returns the address of every call of Connect, in order, whether or not it succeeded.
func (n *Network) Attempts() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.attempts)
}

type listener struct {
	network *Network
	addr    netip.AddrPort
	conns   chan net.Conn
	closed  chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr] != l {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.addr)
	close(l.closed)
	return nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

// pipeBuffer is how many unread bytes a connection holds before Write blocks. net.Pipe
// has no buffer, and deadlocks when both ends write at once, as in a failing TLS handshake.
const pipeBuffer = 256 << 10

// A pipe is the state that the two ends of a connection share.
type pipe struct {
	mu      sync.Mutex
	changed chan struct{} // closed and replaced to wake every blocked Read and Write
}

// A pipeEnd is a net.Conn. Its fields after peer are guarded by pipe.mu.
type pipeEnd struct {
	pipe *pipe
	addr netip.AddrPort
	peer *pipeEnd

	unread                      bytes.Buffer
	closed                      bool
	readDeadline, writeDeadline time.Time
}

func newPipe(clientAddr, serverAddr netip.AddrPort) (client, server *pipeEnd) {
	p := &pipe{changed: make(chan struct{})}
	client, server = &pipeEnd{pipe: p, addr: clientAddr}, &pipeEnd{pipe: p, addr: serverAddr}
	client.peer, server.peer = server, client
	return client, server
}

// update runs change under the lock and wakes every blocked Read and Write.
func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.broadcast()
}

func (p *pipe) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// retry calls try with the lock held, and again after each change to the pipe,
// until try reports that it is done, e is closed or the deadline passes.
func (e *pipeEnd) retry(deadline *time.Time, try func() (done bool, err error)) error {
	e.pipe.mu.Lock()
	defer e.pipe.mu.Unlock()
	for {
		if e.closed {
			return net.ErrClosed
		}
		var expired <-chan time.Time
		if !deadline.IsZero() {
			if !time.Now().Before(*deadline) {
				return os.ErrDeadlineExceeded
			}
			expired = time.After(time.Until(*deadline))
		}
		if done, err := try(); done {
			return err
		}
		changed := e.pipe.changed
		e.pipe.mu.Unlock()
		select {
		case <-changed:
		case <-expired:
		}
		e.pipe.mu.Lock()
	}
}

func (e *pipeEnd) Read(p []byte) (n int, err error) {
	err = e.retry(&e.readDeadline, func() (bool, error) {
		if e.unread.Len() == 0 && len(p) > 0 {
			return e.peer.closed, io.EOF
		}
		n = copy(p, e.unread.Next(len(p)))
		e.pipe.broadcast()
		return true, nil
	})
	return n, err
}

func (e *pipeEnd) Write(p []byte) (n int, err error) {
	err = e.retry(&e.writeDeadline, func() (bool, error) {
		if e.peer.closed {
			return true, io.ErrClosedPipe
		}
		if room := min(pipeBuffer-e.peer.unread.Len(), len(p)-n); room > 0 {
			e.peer.unread.Write(p[n : n+room])
			n += room
			e.pipe.broadcast()
		}
		return n == len(p), nil
	})
	return n, err
}

func (e *pipeEnd) Close() error {
	e.pipe.update(func() { e.closed = true })
	return nil
}

func (e *pipeEnd) SetDeadline(t time.Time) error {
	e.pipe.update(func() { e.readDeadline, e.writeDeadline = t, t })
	return nil
}

func (e *pipeEnd) SetReadDeadline(t time.Time) error {
	e.pipe.update(func() { e.readDeadline = t })
	return nil
}

func (e *pipeEnd) SetWriteDeadline(t time.Time) error {
	e.pipe.update(func() { e.writeDeadline = t })
	return nil
}

func (e *pipeEnd) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(e.addr) }
func (e *pipeEnd) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(e.peer.addr) }
