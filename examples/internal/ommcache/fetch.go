package ommcache

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

const (
	// How many fetches run at once. Each namespace has a limit too, because a tenant can
	// make its own fetches slow.
	maxRunning          = 16
	maxNamespaceRunning = 4

	// maxLoggedCause limits what a remote party can put in the admin's log.
	maxLoggedCause = 500
)

// A fetch is one namespace's attempt to get an answer from one URL.
type fetch struct {
	source
	namespace     string
	dialer        *netutil.Dialer // has the namespace's scope
	use           *urlUse
	policyVersion int

	// These are set once there is a connection.
	addrs   []netip.Addr
	request *request // nil if none was sent
}

// startFetch starts a fetch, unless the namespace has to wait. c.mu is held.
func (c *Cache) startFetch(namespace string, dialer *netutil.Dialer, src source, use *urlUse) Result {
	running := 0
	for _, f := range c.running {
		if f.use == use {
			return Result{Pending: true}
		}
		if f.namespace == namespace {
			running++
		}
	}
	switch {
	case time.Now().Before(use.RetryAt):
		return Result{Problem: use.Problem, RecheckAt: use.RetryAt}
	case c.running[src.key] != nil || running >= maxNamespaceRunning || len(c.running) >= maxRunning || c.ctx.Err() != nil:
		return Result{Pending: true}
	case !c.hasRoom(namespace, src.key):
		return Result{Problem: CacheFull, RecheckAt: time.Now().Add(refusalRetry)}
	}
	f := &fetch{source: src, namespace: namespace, dialer: dialer, use: use, policyVersion: c.policyVersion}
	c.running[src.key] = f
	c.fetches.Go(func() { c.run(f) })
	return Result{Pending: true}
}

// run makes the request, saves its result, and wakes the resources that wait.
func (c *Cache) run(f *fetch) {
	response, err := download(c.ctx, f.dialer, f.source, func(conn net.Conn) error { return c.beforeRequest(f, conn) }, func() { c.beforeBody(f) })
	if response != nil || c.ctx.Err() == nil { // a shutdown is not the source's failure
		c.report(f, c.record(f, response, err), err)
	} else {
		c.recordShutdown(f)
	}
	// An answer is saved even during a shutdown, or the next process would fetch it again.
	c.saveAll(context.WithoutCancel(c.ctx))

	c.mu.Lock()
	delete(c.running, f.key)
	waiting := c.waiting
	c.waiting = map[types.NamespacedName]bool{}
	c.mu.Unlock()
	for resource := range waiting {
		c.opts.Wake(resource)
	}
}

// beforeRequest decides whether to send the request on a new connection. The limits
// are checked this late for two reasons: they apply to the address that was really
// reached, and they must reveal nothing about a host that the scope may not reach.
func (c *Cache) beforeRequest(f *fetch, conn net.Conn) error {
	for _, d := range netutil.Destinations(conn) {
		f.addrs = append(f.addrs, d.Addr.Addr())
	}
	if err := c.reserveOrWait(f); err != nil {
		return err
	}
	// The request is saved before it is sent, so that a crash loop cannot get around the limits.
	if err := c.save(c.ctx, accountKey(f.namespace)); err != nil {
		return &problemError{StoreUnavailable, err}
	}
	return nil
}

// beforeBody saves that the URL has answered, in case the process dies while it reads the rest.
func (c *Cache) beforeBody(f *fetch) {
	c.mu.Lock()
	c.putAnswer(f.key, f.namespace, &answer{At: time.Now(), Addrs: f.addrs, Problem: Incomplete})
	c.mu.Unlock()
	_ = c.save(c.ctx, f.key) // run saves it again, and reports a failure then
}

// reserveOrWait calls reserve, and retries for a few seconds if a limit is about to free
// up. A request in progress is counted as an error of the largest size, so a few small
// ones at once can reach a limit for a moment.
func (c *Cache) reserveOrWait(f *fetch) error {
	deadline := time.Now().Add(inFlightRetry)
	for {
		err := c.reserve(f)
		limited, ok := errors.AsType[*limitError](err)
		if !ok || time.Until(limited.retryAt) > inFlightRetry || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(inFlightPoll):
		case <-c.ctx.Done():
			return err
		}
	}
}

func (c *Cache) reserve(f *fetch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[f.key]; e != nil && e.onHold() {
		return &problemError{NotAllowed, errors.New("the URL was answered in the last two hours from another address, which this namespace may not reach")}
	}
	r, limited := c.countRequest(c.account(f.namespace), f.target.Name, f.addrs)
	if limited != nil {
		return limited
	}
	f.request = r
	f.use.Problem, f.use.RetryAt = Failed, time.Now().Add(f.use.nextBackoff()) // this stands if the process dies
	c.unsaved[accountKey(f.namespace)] = true
	return nil
}

// record stores how a fetch ended: an answer for everyone, or a failure for its namespace.
func (c *Cache) record(f *fetch, r *response, err error) Problem {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.request != nil {
		f.request.inFlight, f.request.Error, f.request.Bytes = false, false, 0
	}
	if r == nil {
		c.recordFailure(f, err)
		return f.use.Problem
	}
	f.request.Error, f.request.Bytes = r.isError, r.bytes
	*f.use = urlUse{lastUsed: f.use.lastUsed}
	c.unsaved[accountKey(f.namespace)] = true

	a := &answer{At: time.Now(), Addrs: f.addrs, Catalog: r.catalog, Location: r.location}
	if p, ok := errors.AsType[*problemError](err); ok {
		a.Problem = p.problem
	}
	c.putAnswer(f.key, f.namespace, a)
	return a.Problem
}

// recordShutdown ends a request that was cancelled before its answer. It still counts
// as an error, which the server may have sent, but no data was read.
func (c *Cache) recordShutdown(f *fetch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.request != nil {
		f.request.Bytes = 0
		c.unsaved[accountKey(f.namespace)] = true
	}
}

func (c *Cache) recordFailure(f *fetch, err error) {
	use := f.use
	use.Problem = f.problemOf(err)
	switch limited, _ := errors.AsType[*limitError](err); {
	case limited != nil:
		use.RetryAt = limited.retryAt
	case use.Problem == NotAllowed && f.policyVersion != c.policyVersion:
		use.RetryAt = time.Time{} // the new policy may permit it
	case use.Problem == NotAllowed:
		use.RetryAt = time.Now().Add(refusalRetry)
	default:
		use.Backoff = use.nextBackoff()
		use.RetryAt = time.Now().Add(use.Backoff)
	}
	if use.Problem != NotAllowed {
		c.unsaved[accountKey(f.namespace)] = true
	}
}

// problemOf returns what the tenant may learn of a fetch that got no HTTP answer.
func (f *fetch) problemOf(err error) Problem {
	if len(f.addrs) > 0 && f.accessAt(f.dialer, f.addrs) == dataOnly {
		return Failed // anything else would reveal that the port is open
	}
	if _, ok := errors.AsType[*limitError](err); ok {
		return RateLimited
	}
	if p, ok := errors.AsType[*problemError](err); ok {
		return p.problem
	}
	switch reason := denycode.Describe(err).Reason; {
	case reason == denycode.ReasonDestinationNotAllowed:
		return NotAllowed
	case reason == denycode.ReasonUnreachable || len(f.addrs) > 0: // the latter connected, and got no answer
		return Unreachable
	}
	return Failed
}

// report tells the admin how a fetch ended. It leaves out the URL's path and query, which may be secret.
func (c *Cache) report(f *fetch, problem Problem, err error) {
	c.opts.OnFetch(problem)
	logger := c.opts.Logger.WithValues("namespace", f.namespace, "host", f.target.String())
	switch {
	case problem == "":
		logger.Info("Fetched")
	case err == nil:
		logger.Info("Not fetched", "problem", problem)
	default:
		logger.Info("Not fetched", "problem", problem, "cause", netutil.SafeText(err.Error(), maxLoggedCause))
	}
}
