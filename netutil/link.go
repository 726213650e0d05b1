package netutil

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A link is a connection, from before it is attempted until it is closed, with
// the permits that it rests on.
type link struct {
	set      *linkSet
	scope    string
	permits  []permit
	cancel   context.CancelCauseFunc // ends the attempt
	deadline time.Time               // of the attempt; zero if its context has the timeout

	// These change only under set.mu, and conn not at all once openLink has returned.
	conn    net.Conn              // nil during the attempt
	refusal atomic.Pointer[error] // set when a change of policy revokes the link
	settled chan struct{}         // made when an attempt is revoked, and closed when it has ended
}

// A linkSet holds the links of a Dialer and its scopes.
//
// A policy is only installed under mu, and a link only added under mu with
// permits from the installed policy. So a change of policy sees every link that
// was judged by the one before.
type linkSet struct {
	mu    sync.Mutex
	links map[*link]struct{}
	timed bool // a call of expire is pending
}

var (
	errNoConn  = errors.New("netutil: Options.Connect returned neither a connection nor an error")
	errExpired = fmt.Errorf("no answer within the Dialer's timeout: %w", context.DeadlineExceeded)
)

// openLink runs connect under permits that policy gave. If the policy changes
// and refuses one of them, the attempt or the connection ends. A timeout, if
// positive, is Options.Timeout.
func (d *Dialer) openLink(ctx context.Context, policy *Policy, permits []permit, timeout time.Duration, connect func(context.Context) (net.Conn, error)) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	attemptCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	l := &link{set: &d.shared.links, scope: d.scope, permits: permits, cancel: cancel}
	if timeout > 0 {
		l.deadline = time.Now().Add(timeout)
	}
	for !d.shared.admit(l, policy) {
		policy = d.shared.policy.Load()
		if r, refused := d.rejudge(policy, permits); refused {
			r.report(ctx)
			return nil, r.err
		}
	}

	conn, err := connect(attemptCtx)
	if conn == nil && err == nil {
		err = errNoConn
	} else if err != nil && errors.Is(context.Cause(attemptCtx), errExpired) {
		err = fmt.Errorf("dial %s: %w", permits[0].addr, errExpired)
	}
	if err = l.settle(conn, err); err != nil {
		return nil, err
	}
	return l, nil
}

// admit adds l if policy is still in force.
func (s *shared) admit(l *link, policy *Policy) bool {
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	if s.policy.Load() != policy {
		return false
	}
	if s.links.links == nil {
		s.links.links = make(map[*link]struct{})
	}
	s.links.links[l] = struct{}{}
	if !s.links.timed {
		s.links.expireAt(l.deadline)
	}
	return true
}

// expire ends the attempts that are overdue. One timer serves them all, because
// setting a timer wakes another thread, which costs half as much as a connection
// on loopback. They share one timeout, so no newcomer is due before the timer.
func (s *linkSet) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, next := time.Now(), time.Time{}
	for l := range s.links {
		switch {
		case l.conn != nil || l.deadline.IsZero():
		case !now.Before(l.deadline):
			l.cancel(errExpired)
		case next.IsZero() || l.deadline.Before(next):
			next = l.deadline
		}
	}
	s.expireAt(next)
}

func (s *linkSet) expireAt(deadline time.Time) {
	if s.timed = !deadline.IsZero(); s.timed {
		time.AfterFunc(time.Until(deadline), s.expire)
	}
}

// install puts policy in force, and returns the links that earlier ones admitted.
func (s *shared) install(policy *Policy) []*link {
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	s.policy.Store(policy)
	return slices.Collect(maps.Keys(s.links.links))
}

// settle ends the attempt with the result of connecting. It returns nil if the link now holds conn.
func (l *link) settle(conn net.Conn, err error) error {
	l.set.mu.Lock()
	refusal, settled := l.refusal.Load(), l.settled
	if err == nil && refusal == nil {
		l.conn, l.cancel = conn, nil
	} else {
		delete(l.set.links, l)
	}
	l.set.mu.Unlock()

	if refusal == nil {
		return err
	}
	if err == nil {
		abort(conn)
	}
	close(settled)
	return *refusal
}

// revoke closes the connection or cancels the attempt, and reports false if the
// link was gone already. For an attempt it returns a channel to wait on.
func (l *link) revoke(refusal error) (settled <-chan struct{}, ok bool) {
	l.set.mu.Lock()
	if _, ok = l.set.links[l]; ok {
		delete(l.set.links, l)
		l.refusal.Store(&refusal)
		if l.conn == nil {
			l.settled = make(chan struct{})
			l.cancel(nil)
		}
	}
	conn, settled := l.conn, l.settled
	l.set.mu.Unlock()

	if ok && conn != nil {
		abort(conn)
	}
	return settled, ok
}

// Close closes the connection and forgets it.
func (l *link) Close() error {
	err := l.conn.Close() // first, so that a change of policy never misses an open connection
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	delete(l.set.links, l)
	return err
}

// abort closes conn without the farewell of TLS, which a proxy could stall.
func abort(conn net.Conn) {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	conn.Close()
}
