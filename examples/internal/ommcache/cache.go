// Package ommcache fetches orbital elements from URLs that tenants choose, and
// shares each answer among the resources that name the same URL.
//
// [Cache.Get] never waits for a source. It returns what is known, and starts a
// fetch in the background if one is due. These rules apply:
//
//   - A request is made with the Dialer's scope for the namespace that asked.
//   - An HTTP answer is shared, and puts its URL on hold. A redirect is an answer
//     too, and its target is cached as a URL of its own. See limits.go.
//   - A namespace gets a cached answer only if its scope permits, now, the name
//     and the address that the answer came from. This is checked at every hop.
//   - A refusal or a connection failure belongs to the namespace that met it.
//   - A [Problem], and the time at which it appears, reveal how a server behaved
//     only if it is listed or public.
//
// The answers are saved in a [Store], so the holds and limits outlast a restart.
package ommcache

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/netutil"
)

const (
	maxRedirects = 5
	// shutdownGrace is how long a download may go on after the process was told to stop.
	shutdownGrace = 10 * time.Second
)

// Options configure a Cache. All are required.
type Options struct {
	// Dialer guards the requests. Its scopes are named after namespaces.
	Dialer *netutil.Dialer
	Store  Store
	Logger logr.Logger
	// Wake is called for a resource whose Result was Pending, when it should call Get again.
	Wake func(resource types.NamespacedName)
	// OnFetch is told how each fetch ended. The Problem is "" for elements or a redirect.
	OnFetch func(Problem)
}

// A Cache holds the last answer of each URL. It is safe for concurrent use.
type Cache struct {
	opts    Options
	ctx     context.Context // of the fetches, which outlive the call that starts them
	cancel  context.CancelFunc
	open    context.Context // ends when no further fetch may start
	close   context.CancelFunc
	fetches sync.WaitGroup
	storage storage

	mu            sync.Mutex
	entries       map[string]*entry // by source.key
	failures      map[failureKey]failure
	running       map[string]*fetch // by source.key
	waiting       map[types.NamespacedName]bool
	unsaved       map[string]bool // the keys of the entries that differ from the Store
	policyVersion int
}

// New returns an empty Cache. It does not use the Store before the first Get.
func New(opts Options) *Cache {
	c := &Cache{
		opts:    opts,
		entries: map[string]*entry{}, failures: map[failureKey]failure{}, running: map[string]*fetch{},
		waiting: map[types.NamespacedName]bool{}, unsaved: map[string]bool{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

// A Result is what one namespace may know about a URL.
type Result struct {
	// Catalog holds the last good elements, even if there is a Problem. It may be
	// empty, and must not be changed.
	Catalog omm.Catalog
	// Problem is "" if the last answer held elements.
	Problem Problem
	// Pending means that a fetch is under way or waiting for its turn, so Problem
	// is not known. Options.Wake will be called.
	Pending bool
	// RecheckAt is when Get should be called again, or zero if only a change can help.
	RecheckAt time.Time
}

// Get returns the elements at a URL for a resource, and starts a fetch if one is due.
func (c *Cache) Get(ctx context.Context, resource types.NamespacedName, url string) Result {
	dialer := c.opts.Dialer.Scope(resource.Namespace)
	src, err := parseSource(url)
	if err != nil || !c.permitsName(ctx, dialer, src) {
		return Result{Problem: NotAllowed}
	}
	if err := c.load(ctx); err != nil {
		return Result{Problem: StoreUnavailable, RecheckAt: time.Now().Add(loadRetry)}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	result := c.follow(ctx, resource.Namespace, dialer, src)
	result.Catalog = c.lastGood(src, maxRedirects, func(s source, a *answer) bool { return s.accessAt(dialer, a.Addrs).shows(a) })
	if result.Pending {
		c.waiting[resource] = true
	}
	return result
}

func (c *Cache) permitsName(ctx context.Context, dialer *netutil.Dialer, src source) bool {
	err := dialer.Check(ctx, src.target.String())
	if err != nil {
		logr.FromContextOrDiscard(ctx).Info("Not fetched", "host", src.target.String(), "problem", NotAllowed, "cause", err.Error())
	}
	return err == nil
}

// follow walks from src along the cached redirects, to the final answer or to the
// first URL that has no current answer for this namespace.
func (c *Cache) follow(ctx context.Context, namespace string, dialer *netutil.Dialer, src source) Result {
	result := Result{Problem: BadRedirect}
	for range maxRedirects + 1 {
		current := c.currentAnswer(dialer, src)
		if current == nil {
			return c.startFetch(namespace, dialer, src)
		}
		if result.RecheckAt.IsZero() || current.expiry().Before(result.RecheckAt) {
			result.RecheckAt = current.expiry()
		}
		if current.Location == "" {
			result.Problem = current.Problem
			break
		}
		var err error
		if src, err = parseSource(current.Location); err != nil || !c.permitsName(ctx, dialer, src) {
			result.Problem = NotAllowed
			break
		}
	}
	return result
}

// currentAnswer returns the answer that holds src, or nil. An answer that the scope may
// not see counts as none, so that a tenant cannot tell which URLs other tenants use.
func (c *Cache) currentAnswer(dialer *netutil.Dialer, src source) *answer {
	e := c.entries[src.key]
	if e == nil || !e.onHold() || c.running[src.key] != nil {
		return nil
	}
	e.lastUsed = time.Now()
	if !src.accessAt(dialer, e.Last.Addrs).shows(e.Last) {
		return nil
	}
	return e.Last
}

// PolicyChanged lets the fetches that the policy refused be tried again at once.
func (c *Cache) PolicyChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policyVersion++
	maps.DeleteFunc(c.failures, func(_ failureKey, f failure) bool { return f.problem == NotAllowed })
}

// Start removes unused state and retries failed saves, until ctx ends. It then gives
// the downloads under way some time to finish, and returns once their results are saved.
func (c *Cache) Start(ctx context.Context) error {
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.removeUnused()
			c.saveAll(ctx)
		case <-ctx.Done():
			c.mu.Lock()
			c.close() // under the lock, so that no fetch starts afterwards
			c.mu.Unlock()
			defer time.AfterFunc(shutdownGrace, c.cancel).Stop()
			c.fetches.Wait()
			return nil
		}
	}
}

// A Problem is why a URL gave no elements, in as much detail as a tenant may learn.
// The values are saved in the Store, and are fit for a metric label.
type Problem string

// The problems.
const (
	NotAllowed  Problem = "NotAllowed"  // the policy refuses the URL or a redirect
	Unreachable Problem = "Unreachable" // a listed or public server gave no answer
	Failed      Problem = "Failed"      // any failure of which a tenant may learn no more

	ErrorStatus  Problem = "ErrorStatus" // a status that is neither 200 nor a redirect
	BadRedirect  Problem = "BadRedirect" // malformed, from https to http, or one too many
	Incomplete   Problem = "Incomplete"  // the body stalled or was cut off
	TooLarge     Problem = "TooLarge"
	NotOMM       Problem = "NotOMM"
	NoData       Problem = "NoData"       // the source says that it has no such object
	InvalidQuery Problem = "InvalidQuery" // the source says that it does not understand the query

	RateLimited      Problem = "RateLimited" // the host has given too many errors, or too much data
	CacheFull        Problem = "CacheFull"
	StoreUnavailable Problem = "StoreUnavailable"
)

// A problemError is an error for the admin's log, with the Problem that it causes.
type problemError struct {
	problem Problem
	error
}
