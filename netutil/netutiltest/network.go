package netutiltest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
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
