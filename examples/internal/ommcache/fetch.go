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

	// refusalRetry is the wait after the policy refused a name's addresses.
	refusalRetry = 5 * time.Minute
	// refusalDelay is how long after its start such a fetch ends, however fast the lookup was.
	refusalDelay = 5 * time.Second

	// maxLoggedCause limits what a remote party can put in the admin's log.
	maxLoggedCause = 500
)

// A fetch is one namespace's attempt to get an answer from one URL.
type fetch struct {
	source
	namespace     string
	dialer        *netutil.Dialer // has the namespace's scope
	policyVersion int

	// These are set once there is a connection.
	addrs   []netip.Addr
	access  access
	backoff time.Duration // the hold of the URL if this request fails

	transfer transfer // guarded by Cache.mu
}

// A failure is a fetch whose result is not shared with other namespaces. It is not saved.
type failure struct {
	problem Problem
	retryAt time.Time
	backoff time.Duration
}

type failureKey struct{ namespace, source string }

// startFetch starts a fetch, unless the namespace has to wait. c.mu is held.
func (c *Cache) startFetch(namespace string, dialer *netutil.Dialer, src source) Result {
	running := 0
	for _, f := range c.running {
		if f.namespace == namespace {
			running++
		}
	}
	switch last := c.failures[failureKey{namespace, src.key}]; {
	case time.Now().Before(last.retryAt):
		return Result{Problem: last.problem, RecheckAt: last.retryAt}
	case c.running[src.key] != nil || running >= maxNamespaceRunning || len(c.running) >= maxRunning || c.open.Err() != nil:
		return Result{Pending: true}
	case !c.hasRoom(namespace, src.key):
		return Result{Problem: CacheFull, RecheckAt: time.Now().Add(refusalRetry)}
	}
	f := &fetch{source: src, namespace: namespace, dialer: dialer, policyVersion: c.policyVersion}
	c.running[src.key] = f
	c.fetches.Go(func() { c.run(f) })
	return Result{Pending: true}
}

// run makes the request, saves its result, and wakes the resources that wait.
func (c *Cache) run(f *fetch) {
	start := time.Now()
	r, err := c.download(f)
	switch {
	case err != nil && c.ctx.Err() != nil: // a shutdown is not the source's failure
	case r != nil && (f.access > dataOnly || len(r.catalog) > 0):
		c.report(f, c.recordAnswer(f, r, err), err)
	default:
		problem := f.problemOf(err)
		c.report(f, problem, err)
		c.delay(start, problem)
		c.recordFailure(f, problem)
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

// delay makes the failures that must look alike take the same time.
func (c *Cache) delay(start time.Time, problem Problem) {
	duration := map[Problem]time.Duration{NotAllowed: refusalDelay, Failed: fetchTimeout}[problem]
	select {
	case <-time.After(duration - time.Since(start)):
	case <-c.open.Done():
	}
}

// beforeRequest decides whether to send the request on a new connection. The limits
// are checked this late for two reasons: they apply to the address that was really
// reached, and they must reveal nothing about a host that the scope may not reach.
func (c *Cache) beforeRequest(f *fetch, conn net.Conn) error {
	for _, d := range netutil.Destinations(conn) {
		f.addrs = append(f.addrs, d.Addr.Addr())
	}
	f.access = f.accessAt(f.dialer, f.addrs)
	if err := c.reserve(f); err != nil {
		return err
	}
	if err := c.save(c.ctx, f.key); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hold(f, StoreUnavailable)
		return &problemError{StoreUnavailable, err}
	}
	return nil
}

// reserve checks the limits, and puts the URL on a short hold. That hold stands if the
// request gets no answer or the process dies, so a crash loop backs off too.
func (c *Cache) reserve(f *fetch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.backoff = minBackoff
	if e := c.entries[f.key]; e != nil {
		if e.onHold() {
			return &problemError{NotAllowed, errors.New("the URL is on hold after an answer that this namespace may not see")}
		}
		f.backoff = nextBackoff(e.Last.Backoff)
	}
	if c.tooManyErrors(f) {
		return &problemError{RateLimited, errors.New("the host has given too many errors in the last two hours")}
	}
	if c.tooMuchData(f) {
		return errTooMuchData
	}
	c.hold(f, Unreachable)
	return nil
}

// hold records a request that has no response. c.mu is held.
func (c *Cache) hold(f *fetch, problem Problem) {
	if f.access > dataOnly {
		a := f.newAnswer()
		a.Problem, a.Hold, a.Backoff = problem, f.backoff, f.backoff
		c.putAnswer(f.key, a)
	}
}

func (f *fetch) newAnswer() *answer {
	return &answer{At: time.Now(), Addrs: f.addrs, Host: f.target.Name, Namespace: f.namespace}
}

// recordAnswer stores a response for all namespaces.
func (c *Cache) recordAnswer(f *fetch, r *response, err error) Problem {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.failures, failureKey{f.namespace, f.key})
	a := f.newAnswer()
	a.Catalog, a.Location, a.Hold = r.catalog, r.location, c.holdFor(f, r, err != nil)
	if p, ok := errors.AsType[*problemError](err); ok {
		a.Problem, a.Backoff = p.problem, f.backoff
	}
	c.putAnswer(f.key, a)
	f.transfer.Useful = len(a.Catalog) > 0
	return a.Problem
}

// recordFailure stores a failure for the namespace that met it.
func (c *Cache) recordFailure(f *fetch, problem Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := failureKey{f.namespace, f.key}
	switch {
	case problem != NotAllowed:
		backoff := nextBackoff(c.failures[key].backoff)
		c.failures[key] = failure{problem, time.Now().Add(backoff), backoff}
	case f.policyVersion == c.policyVersion: // or else the new policy may permit it
		c.failures[key] = failure{problem: problem, retryAt: time.Now().Add(refusalRetry)}
	}
}

// problemOf returns what the tenant may learn of a failure.
func (f *fetch) problemOf(err error) Problem {
	if f.access == dataOnly {
		return Failed // anything else would reveal that the port is open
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
