package ommcache

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/netutil"
)

const maxRedirects = 5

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
	stop    context.CancelFunc
	fetches sync.WaitGroup
	storage storage

	mu            sync.Mutex
	entries       map[string]*entry   // by source.key
	accounts      map[string]*account // by accountKey
	running       map[string]*fetch   // by source.key
	waiting       map[types.NamespacedName]bool
	unsaved       map[string]bool // the keys of entries and accounts that differ from the Store
	policyVersion int
}

// New returns an empty Cache. It does not use the Store before the first Get.
func New(opts Options) *Cache {
	ctx, stop := context.WithCancel(context.Background())
	return &Cache{
		opts: opts, ctx: ctx, stop: stop,
		entries: map[string]*entry{}, accounts: map[string]*account{}, running: map[string]*fetch{},
		waiting: map[types.NamespacedName]bool{}, unsaved: map[string]bool{},
	}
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
	result.Catalog = c.lastGood(src, maxRedirects, func(s source, a *answer) bool { return s.accessAt(dialer, a.Addrs) != denied })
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
	result, leastAccess := Result{Problem: BadRedirect}, full
	for range maxRedirects + 1 {
		use := c.account(namespace).use(src.key)
		if use == nil {
			result = Result{Problem: RateLimited, RecheckAt: time.Now().Add(refusalRetry)}
			break
		}
		current, granted := c.currentAnswer(dialer, src)
		if granted == denied {
			result = c.startFetch(namespace, dialer, src, use)
			break
		}
		leastAccess = min(leastAccess, granted)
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
	if leastAccess == dataOnly && result.Problem != "" {
		result.Problem = Failed // as if nothing listened there
	}
	return result
}

// currentAnswer returns the answer of src, if it is still current, and the scope's
// access to it. An answer from an address that the scope may not reach counts as
// none, so that a tenant cannot tell which URLs other tenants use.
func (c *Cache) currentAnswer(dialer *netutil.Dialer, src source) (*answer, access) {
	e := c.entries[src.key]
	if e == nil || !e.onHold() || c.running[src.key] != nil { // a running fetch may not have saved it yet
		return nil, denied
	}
	return e.Last, src.accessAt(dialer, e.Last.Addrs)
}

// PolicyChanged lets the fetches that the policy refused be tried again at once.
func (c *Cache) PolicyChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policyVersion++
	for _, a := range c.accounts {
		a.forgetRefusals()
	}
}

// Start removes unused state and retries failed saves, until ctx ends. It then
// ends the fetches under way, and returns once their results are saved.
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
			c.stop() // under the lock, so that no fetch starts afterwards
			c.mu.Unlock()
			c.fetches.Wait()
			return nil
		}
	}
}
