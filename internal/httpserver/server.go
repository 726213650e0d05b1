// Package httpserver is the HTTP/1 server of the proxy and of forward-auth. It
// reads requests with net/http's parser, and differs from an http.Server in that
// no client can crowd out the others:
//
//   - A connection is a stranger's until [Conn.Admit] names its owner. When the
//     server is full, a stranger's connection makes room for the new one. Few
//     strangers at once may hold much memory.
//   - One owner cannot take every connection.
//   - A request's header is limited in fields as well as in bytes and time, and
//     nothing waits for a body that the handler does not read.
//   - The connections fit in the process's limit on file descriptors.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idleChecks is how many times in each idle timeout the connections are checked.
	// One timer serves them all, so moving bytes never touches a timer or the clock.
	idleChecks = 8

	// Only maxBulky strangers at once may have sent more than bulkyBytes, which limits their memory.
	bulkyBytes = 8 << 10
	maxBulky   = 256

	// reservedDescriptors are left for listeners, health checks and reloads.
	reservedDescriptors = 64
)

// FitConns returns conns, or fewer if that many connections of descriptorsEach
// could use up the process's file descriptors.
func FitConns(conns, descriptorsEach int) int {
	limit := descriptorLimit()
	return min(conns, max(1, (limit-min(reservedDescriptors, limit/2))/descriptorsEach))
}

// A Server serves HTTP/1. Set its fields before the first call of a method.
type Server struct {
	// Handle answers a request, and reports whether c may carry another.
	Handle func(c *Conn, r *http.Request) (keepAlive bool)

	MaxConns      int
	HeaderTimeout time.Duration // for the TLS handshake, and for each request's header
	IdleTimeout   time.Duration // with no byte in either direction
	Logger        *slog.Logger

	// TLS, if not nil, returns the configuration for a new connection.
	TLS func() *tls.Config

	// Overloaded, if not nil, is called before a connection is closed for lack
	// of room. It returns the header lines to add to the 503.
	Overloaded func(client net.Addr) string

	stopping atomic.Bool

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*Conn]struct{}
	strangers strangers
	bulky     strangers      // those of them that are past bulkyBytes
	owners    map[string]int // the number of admitted connections of each
	admitted  int            // and of all
	timer     *time.Timer    // for the next call of closeIdle; nil if none is due
	emptied   chan struct{}  // made by Shutdown, and closed when the last connection is
}

// Serve serves the clients that connect to ln, which it closes when it returns.
// After Shutdown or Close it returns http.ErrServerClosed.
func (s *Server) Serve(ln net.Listener) error {
	defer ln.Close()
	s.mu.Lock()
	s.listeners = append(s.listeners, ln)
	s.mu.Unlock()
	for !s.stopping.Load() {
		conn, err := ln.Accept()
		if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Temporary() { //nolint:staticcheck // right for Accept
			s.Logger.Warn("Cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if err != nil && !s.stopping.Load() {
			return err
		}
		if err == nil {
			s.accept(conn)
		}
	}
	return http.ErrServerClosed
}

func (s *Server) accept(conn net.Conn) {
	c := newConn(s, conn)
	loser := s.add(c)
	if loser != nil {
		s.turnAway(loser)
	}
	if loser != c {
		go s.serve(c)
	}
}

// turnAway closes c as cheaply as it can: it reads no request, and does no TLS handshake.
func (s *Server) turnAway(c *Conn) {
	defer c.Close()
	if s.stopping.Load() || c.used.Load() {
		return
	}
	var header string
	if s.Overloaded != nil {
		header = s.Overloaded(c.RemoteAddr())
	}
	if s.TLS == nil {
		// It fits in a new socket's buffer, so this cannot block.
		_, _ = c.Write([]byte("HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n" + header + "\r\n"))
	}
}

func (s *Server) serve(c *Conn) {
	defer func() {
		if value := recover(); value != nil {
			s.Logger.Error("Panic while serving a client", "panic", value, "stack", string(debug.Stack()))
			c.Close()
		}
	}()
	growStack()
	c.serve()
}

// growStack makes the goroutine's stack 16 KiB while that is cheap. Growing it
// step by step, deep inside a dial, took 7% of the time of a short tunnel.
//
//go:noinline
func growStack() {
	var frame [10 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}

// Shutdown stops accepting clients, and waits for the requests in progress and the
// hijacked connections to end. If ctx ends first, it closes them and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	s.stop()
	for _, c := range s.Conns() {
		if c.betweenRequests.Load() {
			c.Close()
		}
	}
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

// Close closes the listeners and every connection at once.
func (s *Server) Close() {
	s.stop()
	for _, c := range s.Conns() {
		c.Close()
	}
}

func (s *Server) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping.Store(true)
	for _, ln := range s.listeners {
		ln.Close()
	}
}

// Len returns the number of open connections.
func (s *Server) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// Conns returns the open connections.
func (s *Server) Conns() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// add tracks c. It returns the connection for which there is now no room, if any. That may be c.
func (s *Server) add(c *Conn) (loser *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Load() {
		return c
	}
	if len(s.conns) >= s.MaxConns {
		if loser = s.strangers.pick(); loser == nil {
			return c
		}
		s.removeLocked(loser)
	}
	if s.conns == nil {
		s.conns, s.owners = map[*Conn]struct{}{}, map[string]int{}
		s.strangers, s.bulky = strangers{}, strangers{}
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(s.IdleTimeout/idleChecks, s.closeIdle)
	}
	s.conns[c] = struct{}{}
	s.strangers.add(c)
	return loser
}

// addBulky counts c among the bulky strangers, and closes one if there are too many.
func (s *Server) addBulky(c *Conn) {
	var loser *Conn
	s.mu.Lock()
	if _, open := s.conns[c]; open {
		s.bulky.add(c)
	}
	if s.bulky.len() > maxBulky {
		loser = s.bulky.pick()
		s.removeLocked(loser)
	}
	s.mu.Unlock()
	if loser != nil {
		s.turnAway(loser)
	}
}

// Admit counts c as one of owner's connections, which are never closed to make
// room. If shared is set, it reports false when owner would hold more than three
// times as many as are left for the others: three quarters of MaxConns, if it is alone.
func (c *Conn) Admit(owner string, shared bool) bool {
	if c.admitted && c.owner == owner {
		return true
	}
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.conns[c]; !open {
		return false
	}
	left := s.MaxConns - s.admitted
	if !c.admitted {
		left--
	}
	if held := s.owners[owner]; shared && held > 0 && held+1 > 3*left {
		return false
	}
	s.disown(c)
	c.admitted, c.owner = true, owner
	s.owners[owner]++
	s.admitted++
	return true
}

// disown removes c from its owner's connections, or from the strangers'.
func (s *Server) disown(c *Conn) {
	if !c.admitted {
		s.strangers.remove(c)
		s.bulky.remove(c)
		return
	}
	s.admitted--
	s.owners[c.owner]--
	if s.owners[c.owner] == 0 {
		delete(s.owners, c.owner)
	}
}

func (s *Server) remove(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(c)
}

func (s *Server) removeLocked(c *Conn) {
	if _, open := s.conns[c]; !open {
		return
	}
	delete(s.conns, c)
	s.disown(c)
	if len(s.conns) == 0 && s.emptied != nil {
		close(s.emptied)
		s.emptied = nil
	}
}

func (s *Server) closeIdle() {
	s.mu.Lock()
	if len(s.conns) > 0 {
		s.timer.Reset(s.IdleTimeout / idleChecks)
	} else {
		s.timer = nil
	}
	s.mu.Unlock()

	for _, c := range s.Conns() {
		if c.quietChecks.Add(1) > idleChecks {
			c.Close()
		}
	}
}

// strangers holds the connections that have no owner, by IP address and oldest first.
type strangers map[netip.Addr][]*Conn

func (s strangers) add(c *Conn) { s[c.Addr] = append(s[c.Addr], c) }

func (s strangers) remove(c *Conn) {
	i := slices.Index(s[c.Addr], c)
	if i < 0 {
		return
	}
	s[c.Addr] = slices.Delete(s[c.Addr], i, i+1)
	if len(s[c.Addr]) == 0 {
		delete(s, c.Addr)
	}
}

func (s strangers) len() (n int) {
	for _, conns := range s {
		n += len(conns)
	}
	return n
}

// pick returns the oldest connection of the address that has the most, so that a
// flood from one address displaces only itself. It returns nil if there is none.
func (s strangers) pick() *Conn {
	var most []*Conn
	for _, conns := range s {
		if len(conns) > len(most) || len(conns) == len(most) && conns[0].accepted.Before(most[0].accepted) {
			most = conns
		}
	}
	if most == nil {
		return nil
	}
	return most[0]
}
