package egressconfig

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// Options configure an [Egress]. They hold what the program decides, while a
// [Config] holds what the admin does.
type Options struct {
	// Dialer configures the Dialer. The Config's proxy, if it has one, replaces
	// Dialer.Proxy. If Dialer.Observe is nil, every refusal is logged, and so is
	// every decision that the candidate policy would make differently.
	Dialer netutil.Options

	// Client configures the clients that [Egress.Client] returns.
	Client netutil.ClientOptions

	// ClientIdleTimeout is how long a scope's client is kept after the last call
	// of [Egress.Client] for it. The default is 10 minutes.
	ClientIdleTimeout time.Duration

	// ReloadInterval is the time between two reads of a file. A change takes up
	// to two intervals. The default is 1 s.
	ReloadInterval time.Duration

	// Logger receives reloads and the policy's warnings. The default is slog.Default().
	Logger *slog.Logger

	// OnLoad is called, for a metric, with the result of loading a file: first
	// from [Config.New], and then whenever the file's content changes.
	OnLoad func(LoadResult)
}

// An Egress is a Dialer whose policy follows its files, with an HTTP client for
// each scope. Make one with [Config.New]. It is safe for concurrent use.
type Egress struct {
	opts                      Options
	policyFile, candidateFile string
	cluster                   netutil.Cluster
	dialer                    *netutil.Dialer
	clients                   clientCache

	mu        sync.Mutex // held for the whole of a change
	rules     atomic.Pointer[rules]
	listeners []func()
}

// New loads the policy and returns an Egress that enforces it at once. A file
// that does not load is an error. opts may be nil.
func (c *Config) New(opts *Options) (*Egress, error) {
	policy, candidate, err := c.Load()
	if err != nil {
		return nil, err
	}
	e := &Egress{policyFile: c.PolicyFile, candidateFile: c.CandidateFile, cluster: c.Cluster}
	e.rules.Store(&rules{
		policy: &policy, grantedPolicy: &policy,
		candidate: candidate, grantedCandidate: candidate,
		grants: map[string]allowlist.List{},
	})
	if opts != nil {
		e.opts = *opts
	}
	e.opts.Logger = cmp.Or(e.opts.Logger, slog.Default())
	e.opts.Dialer.Proxy = cmp.Or(c.proxy(), e.opts.Dialer.Proxy)
	if e.opts.Dialer.Observe == nil {
		e.opts.Dialer.Observe = e.logDecision
	}
	if e.opts.ClientIdleTimeout <= 0 {
		e.opts.ClientIdleTimeout = 10 * time.Minute
	}
	if e.dialer, err = netutil.NewDialer(policy, &e.opts.Dialer); err != nil {
		return nil, err
	}
	if err := e.dialer.SetCandidate(candidate); err != nil {
		return nil, err
	}

	e.logPolicy("Egress policy", &policy)
	e.reportLoad(LoadResult{Path: e.policyFile})
	e.logCandidate("Candidate egress policy", candidate)
	e.reportLoad(LoadResult{Path: e.candidateFile, Candidate: true})
	return e, nil
}

// Dialer returns the Dialer, for protocols other than HTTP. Change its policy
// through e, because a reload overwrites a change that is made directly.
func (e *Egress) Dialer() *netutil.Dialer { return e.dialer }

// Client returns the HTTP client of a scope, which is usually a namespace. The
// scope "" has no grant. Scopes share no connection.
//
// Call it for each reconcile, and do not modify the client, which is shared. A
// client that nobody has asked for in [Options.ClientIdleTimeout] is dropped and
// its idle connections are closed, but it keeps working for whoever holds it.
func (e *Egress) Client(scope string) *http.Client {
	return e.clients.get(scope, e.opts.ClientIdleTimeout, func() *http.Client {
		return e.dialer.Scope(scope).Client(&e.opts.Client)
	})
}

// Start reloads the files when they change, until ctx ends. It then closes the
// clients' idle connections and returns nil. A file that becomes missing or
// invalid is logged, and the last good policy stays in force.
func (e *Egress) Start(ctx context.Context) error {
	var wg sync.WaitGroup
	if e.policyFile != "" {
		wg.Go(func() { e.follow(ctx, LoadResult{Path: e.policyFile}, e.SetPolicy) })
	}
	if e.candidateFile != "" {
		setCandidate := func(p netutil.Policy) error { return e.SetCandidate(&p) }
		wg.Go(func() { e.follow(ctx, LoadResult{Path: e.candidateFile, Candidate: true}, setCandidate) })
	}
	<-ctx.Done()
	wg.Wait()
	e.clients.clear()
	return nil
}

// NeedLeaderElection returns false, which makes controller-runtime call
// [Egress.Start] on every replica and not only on the leader.
func (e *Egress) NeedLeaderElection() bool { return false }
