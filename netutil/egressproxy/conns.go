package egressproxy

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// idleChecks is how many times in each idle timeout the connections are checked.
// One timer serves them all, so moving bytes never touches a timer or the clock.
const idleChecks = 8

// A connSet holds the open client connections, and closes the idle ones.
type connSet struct {
	max         int
	idleTimeout time.Duration

	mu      sync.Mutex
	conns   map[*clientConn]struct{}
	timer   *time.Timer   // for the next call of closeIdle; nil if none is due
	emptied chan struct{} // made by wait, and closed when the last connection is
	closed  bool
}

// A clientConn is a connection from a client, below TLS.
type clientConn struct {
	net.Conn
	set *connSet

	// ctx ends when the connection is closed, and with it whatever is being done for the client.
	ctx    context.Context
	cancel context.CancelFunc

	quietChecks atomic.Int32 // calls of closeIdle since a byte last passed
}

// add tracks conn. It reports false if the set is full or closed.
func (s *connSet) add(conn net.Conn) (*clientConn, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.conns) >= s.max {
		return nil, false
	}
	if s.conns == nil {
		s.conns = make(map[*clientConn]struct{})
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(s.idleTimeout/idleChecks, s.closeIdle)
	}
	c := &clientConn{Conn: conn, set: s}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	s.conns[c] = struct{}{}
	return c, true
}

func (s *connSet) remove(c *clientConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	if len(s.conns) == 0 && s.emptied != nil {
		close(s.emptied)
		s.emptied = nil
	}
}

func (s *connSet) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

func (s *connSet) closeIdle() {
	s.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns))
	if len(conns) > 0 && !s.closed {
		s.timer.Reset(s.idleTimeout / idleChecks)
	} else {
		s.timer = nil
	}
	s.mu.Unlock()

	for _, c := range conns {
		if c.quietChecks.Add(1) > idleChecks {
			c.Close()
		}
	}
}

// wait returns when the set is empty or ctx ends.
func (s *connSet) wait(ctx context.Context) error {
	s.mu.Lock()
	if len(s.conns) == 0 {
		s.mu.Unlock()
		return nil
	}
	if s.emptied == nil {
		s.emptied = make(chan struct{})
	}
	emptied := s.emptied
	s.mu.Unlock()

	select {
	case <-emptied:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close closes every connection, and makes add refuse new ones.
func (s *connSet) close() {
	s.mu.Lock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
	conns := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()

	for _, c := range conns {
		c.Close()
	}
}

func (c *clientConn) markActive() { c.quietChecks.Store(0) }

func (c *clientConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.markActive()
	}
	return n, err
}

func (c *clientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if n > 0 {
		c.markActive()
	}
	return n, err
}

// CloseWrite lets net/http finish an error response before it closes the connection.
func (c *clientConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *clientConn) Close() error {
	err := c.Conn.Close()
	c.cancel()
	c.set.remove(c)
	return err
}

type clientConnKey struct{}

// connContext is for http.Server.ConnContext. conn comes from listener.Accept.
func connContext(_ context.Context, conn net.Conn) context.Context {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	c := conn.(*clientConn)
	return context.WithValue(c.ctx, clientConnKey{}, c)
}
