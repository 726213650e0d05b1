package netutil

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/happyeyeballs"
	"github.com/dialfence/dialfence/internal/proxydial"
	"github.com/dialfence/dialfence/internal/text"
)

var errNoConn = errors.New("netutil: Options.Connect returned neither a connection nor an error")

// attempts returns the ways to connect, in the order in which to try them. It
// puts p.permitted in that order too.
func (p *dialPlan) attempts() []happyeyeballs.Attempt {
	if p.nameProxy != nil {
		return []happyeyeballs.Attempt{p.tracked(p.permitted, p.byName())}
	}
	p.permitted = happyeyeballs.Interleave(p.permitted, func(p permit) bool { return p.Addr.Addr().Is4() })
	attempts := make([]happyeyeballs.Attempt, len(p.permitted))
	var proxy *proxyConnector // one for all the addresses
	for i, permit := range p.permitted {
		attempt := p.dialer.direct(p.network, permit.Addr)
		if server := p.proxyFor(permit.Destination); server != nil {
			if proxy == nil {
				proxy = p.newProxyConnector(server)
			}
			attempt = proxy.tunnelTo(permit.Addr.String())
		}
		attempts[i] = p.tracked(p.permitted[i:i+1], attempt)
	}
	return attempts
}

// byName returns the one attempt of a dial whose proxy is given the target's name.
func (p *dialPlan) byName() happyeyeballs.Attempt {
	proxy := p.newProxyConnector(p.nameProxy)
	if p.use == proxydial.Forwarded {
		return proxy.open
	}
	target := p.target
	target.Rooted = false
	return proxy.tunnelTo(target.String())
}

// direct returns the attempt to connect to addr without a proxy.
func (d *Dialer) direct(network string, addr netip.AddrPort) happyeyeballs.Attempt {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := d.shared.opts.Connect(ctx, network, addr.String())
		if conn == nil && err == nil {
			return nil, errNoConn
		}
		return conn, err
	}
}

// tracked makes an attempt, and then its connection, end when a new policy refuses one of permits.
func (p *dialPlan) tracked(permits []permit, attempt happyeyeballs.Attempt) happyeyeballs.Attempt {
	return func(ctx context.Context) (conn net.Conn, err error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		d := p.dialer
		attemptCtx, entry := d.shared.conns.Register(ctx, d.scope, d, destinationsOf(permits))
		err = errNoConn // so that the entry is dropped if a hook panics
		defer func() { conn, err = entry.Finish(conn, err) }()

		// SetPolicy installs a policy and then reads the entries, and we register and then
		// read the policy. So either SetPolicy or this dial, or both, check this entry
		// against the new policy.
		if d.currentPolicy() != p.policy {
			if r := d.recheck(entry); r != nil {
				if _, first := entry.Revoke(r.err); first {
					r.report(ctx)
				}
				return nil, r.err
			}
		}
		return attempt(attemptCtx)
	}
}

func destinationsOf(permits []permit) []conntrack.Destination {
	destinations := make([]conntrack.Destination, len(permits))
	for i := range permits {
		destinations[i] = permits[i].Destination
	}
	return destinations
}

// disclosable reports whether a tenant may learn how the dial went, given the
// number of attempts that it started. Every address involved must be disclosable.
func (p *dialPlan) disclosable(started int) bool {
	if p.via != nil && !p.via.disclosable(len(p.via.permitted)) {
		return false
	}
	tried := p.permitted
	if p.nameProxy == nil {
		tried = tried[:max(started, 1)]
	}
	return !slices.ContainsFunc(tried, func(p permit) bool { return !p.disclosable })
}

// errorPriority ranks the errors of a dial's attempts by how much they tell the admin.
func errorPriority(err error) int {
	if errors.Is(err, ErrDenied) { // a change of policy ended the attempt
		return 2
	}
	if refusal, ok := errors.AsType[*ProxyError](err); ok && refusal.StatusCode/100 == 4 {
		return 1
	}
	return 0
}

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
