package conntrack

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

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

	// Disclosable and Redact are set by the Dialer before it returns the connection.
	// They say that a tenant may learn how the peer behaves, and that errors are redacted.
	Disclosable, Redact bool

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
