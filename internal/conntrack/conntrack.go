// Package conntrack keeps track of a Dialer's connections, so that a change of
// policy can close the ones that it refuses.
//
// An [Entry] stands for one connection from before it is attempted until it is
// closed. A [Tracker] holds the entries by scope, and a [Limiter] counts them.
// The caller gets each connection in a wrapper whose reads and writes report
// why it was revoked.
package conntrack

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

// A Tracker holds the entries of open connections and of attempts to connect,
// each with the Owner that dialed it. The zero Tracker is ready to use.
type Tracker[Owner any] struct {
	mu     sync.Mutex
	scopes map[string]map[*Entry]Owner
}

// Register adds the entry for an attempt to connect, which must end with
// [Entry.Finish]. The attempt must use the returned context, which is cancelled
// if the entry is revoked.
func (t *Tracker[Owner]) Register(ctx context.Context, scope string, owner Owner, destinations []Destination) (context.Context, *Entry) {
	ctx, cancel := context.WithCancel(ctx)
	e := &Entry{Destinations: destinations, cancelAttempt: cancel}
	e.unregister = func() { t.remove(scope, e) }

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.scopes == nil {
		t.scopes = make(map[string]map[*Entry]Owner)
	}
	if t.scopes[scope] == nil {
		t.scopes[scope] = make(map[*Entry]Owner)
	}
	t.scopes[scope][e] = owner
	return ctx, e
}

func (t *Tracker[Owner]) remove(scope string, e *Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.scopes[scope], e)
	if len(t.scopes[scope]) == 0 {
		delete(t.scopes, scope)
	}
}

// All returns a snapshot of every entry.
func (t *Tracker[Owner]) All() map[*Entry]Owner {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make(map[*Entry]Owner)
	for _, entries := range t.scopes {
		maps.Copy(all, entries)
	}
	return all
}

// InScope returns a snapshot of the entries of one scope.
func (t *Tracker[Owner]) InScope(scope string) map[*Entry]Owner {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.scopes[scope])
}

// A Destination is what a policy is asked about. It does not hold the answer,
// whose list entry would keep an old policy in memory while a connection is open.
type Destination struct {
	Name       string // "" for an address given literally
	Rooted     bool   // Name was written with a trailing dot
	Addr       netip.AddrPort
	Unresolved bool // a proxy resolves Name, so Addr has only the port
}

// An Entry is one connection, or the attempt to open it.
type Entry struct {
	// Destinations must all stay permitted. There are several only if a proxy chooses among them.
	Destinations []Destination

	// The Dialer sets these before it returns the connection.
	Disclosable bool // a tenant may learn how the peer behaves
	Redactor    interface{ Redact(error) error }

	unregister func()
	revoked    atomic.Pointer[revocation]

	mu            sync.Mutex
	cancelAttempt context.CancelFunc // nil once the attempt has ended
	attemptEnded  chan struct{}      // made when an attempt is revoked
	conn          net.Conn           // set by Finish, and constant from then on
	carrier       *Entry             // set with conn, if that runs over another tracked connection
	closed        bool
	onClose       []func()
}

// Finish ends the attempt with the result of connecting, and returns the
// connection for the caller. If the entry was revoked meanwhile, it closes conn
// and returns the refusal.
func (e *Entry) Finish(conn net.Conn, err error) (net.Conn, error) {
	e.mu.Lock()
	e.cancelAttempt()
	e.cancelAttempt = nil
	revoked := e.revoked.Load()
	if err == nil && revoked == nil {
		e.conn, e.carrier = conn, Find(conn)
		e.mu.Unlock()
		return wrap(e), nil
	}
	e.closed = true
	e.mu.Unlock()

	e.unregister()
	if revoked == nil {
		return nil, err
	}
	if err == nil {
		Abort(conn)
	}
	close(e.attemptEnded)
	return nil, revoked.refusal
}

// Revoke cancels the attempt or aborts the connection, without waiting. done is
// closed when that has happened. first is false if the connection was already
// closed or revoked.
func (e *Entry) Revoke(refusal error) (done <-chan struct{}, first bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	finished := make(chan struct{})
	if e.closed || e.attemptEnded != nil {
		close(finished)
		return finished, false
	}

	first = e.RevokedError() == nil
	r := &revocation{refusal, fmt.Errorf("%w after a change of policy: %w", net.ErrClosed, refusal)}
	for c := e; c != nil; c = c.carrier {
		c.revoked.CompareAndSwap(nil, r)
	}
	if e.cancelAttempt != nil {
		e.cancelAttempt()
		e.attemptEnded = finished
		return finished, first
	}
	go func() { // the Close of a custom connection may block
		defer close(finished)
		_ = e.abort() // nothing more can be done
	}()
	return finished, first
}

// A revocation holds the errors of a revoked entry.
type revocation struct {
	refusal error // for a dial
	closed  error // for a read or a write
}

// RevokedError returns the error for reads and writes if the connection, or the
// one that carries it, was revoked. Otherwise it returns nil.
func (e *Entry) RevokedError() error {
	for c := e; c != nil; c = c.carrier {
		if r := c.revoked.Load(); r != nil {
			return r.closed
		}
	}
	return nil
}

// OnClose arranges to call f once the connection is closed or revoked, which may be at once.
func (e *Entry) OnClose(f func()) {
	if e.carrier != nil {
		e.carrier.OnClose(f) // it closes with e, and can also be revoked alone
		return
	}
	e.mu.Lock()
	closed := e.closed
	if !closed {
		e.onClose = append(e.onClose, f)
	}
	e.mu.Unlock()
	if closed {
		f()
	}
}

func (e *Entry) close() error {
	if e.RevokedError() != nil {
		return e.abort() // a graceful close could get there first, and send the queued data
	}
	defer e.markClosed() // afterwards, so that a change of policy never misses an open connection
	return e.conn.Close()
}

func (e *Entry) abort() error {
	defer e.markClosed()
	return abort(e.conn)
}

// markClosed removes the entry from its Tracker and calls the OnClose functions.
func (e *Entry) markClosed() {
	e.mu.Lock()
	onClose := e.onClose
	e.closed, e.onClose = true, nil
	e.mu.Unlock()

	e.unregister()
	for _, f := range onClose {
		f()
	}
}

// A Limiter counts the connections of each scope. The zero Limiter is ready to use.
type Limiter struct {
	mu     sync.Mutex
	counts map[string]int
}

// Acquire counts one more connection for scope, unless it already has limit.
// release may be called more than once.
func (l *Limiter) Acquire(scope string, limit int) (release func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts[scope] >= limit {
		return nil, false
	}
	if l.counts == nil {
		l.counts = make(map[string]int)
	}
	l.counts[scope]++
	return sync.OnceFunc(func() { l.release(scope) }), true
}

func (l *Limiter) release(scope string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[scope]--
	if l.counts[scope] == 0 {
		delete(l.counts, scope)
	}
}
