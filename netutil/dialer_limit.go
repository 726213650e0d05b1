package netutil

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/text"
)

// ErrTooManyConns matches a dial in a scope that has reached
// [Options.MaxConnsPerScope]. It is not [ErrDenied]: a later dial may succeed.
var ErrTooManyConns = errors.New("too many connections")

// closeDelay is how long an HTTP client at the limit waits for net/http, which
// closes the connection of a finished request in the background.
const closeDelay = 20 * time.Millisecond

// countConn runs dial, and counts it and then its connection toward Options.MaxConnsPerScope.
func (d *Dialer) countConn(dial func() (net.Conn, error)) (conn net.Conn, err error) {
	limit := d.shared.opts.MaxConnsPerScope
	if limit == 0 {
		return dial()
	}
	release, ok := d.acquire(limit)
	if !ok {
		return nil, fmt.Errorf("%w: scope %s has %d open or being dialed, which is the limit (MaxConnsPerScope)", ErrTooManyConns, text.Quote(d.scope), limit)
	}
	defer func() { // also if a hook panics
		if conn == nil {
			release()
		} else {
			conntrack.Find(conn).OnClose(release)
		}
	}()
	return dial()
}

// acquire counts one more connection for the scope. If the scope is at its limit and the
// dial is for a Client, it first closes that Client's idle connections.
func (d *Dialer) acquire(limit int) (release func(), ok bool) {
	limiter := &d.shared.limiter
	if release, ok = limiter.Acquire(d.scope, limit); ok || d.http == nil || d.http.closeIdle == nil {
		return release, ok
	}
	d.http.closeIdle()
	if release, ok = limiter.Acquire(d.scope, limit); ok {
		return release, ok
	}
	time.Sleep(closeDelay)
	return limiter.Acquire(d.scope, limit)
}
