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
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// Options configure an [Egress]. They hold what the program decides, while a
// [Config] holds what the admin does.
type Options struct {
	// Dialer configures the Dialer. The Config's proxy, if it has one, replaces
	// Dialer.Proxy. If Dialer.Observe is nil, every refusal is logged, and so is
	// every decision that the candidate policy would make differently.
	Dialer netutil.Options

	// ShowErrors leaves the causes in errors, for a program that never shows them to
	// tenants. By default Dialer.RedactErrors is on, and each hidden cause is logged,
	// but not again within a minute.
	ShowErrors bool

	// Client configures the HTTP clients. Its limits apply only in the mode Enforce.
	Client netutil.ClientOptions

	// ClientIdleTimeout is how long a connection pool is kept after the last call
	// of [Egress.ClientFor] for it. The default is 10 minutes.
	ClientIdleTimeout time.Duration

	// ReloadInterval is the time between two reads of a file. A change takes up
	// to two intervals. The default is 1 s.
	ReloadInterval time.Duration

	// Logger receives reloads, refusals, hidden causes and the policy's warnings. The
	// default is slog.Default(). It also receives the lines of [Audit], which must
	// be JSON; by default those go to standard error.
	Logger *slog.Logger

	// OnLoad is called, for a metric, with the result of loading a file: first
	// from [Config.New], and then whenever the file's content changes.
	OnLoad func(LoadResult)
}

// An Egress is a Dialer whose policy follows its files, with an HTTP client for
// each resource. Make one with [Config.New]. It is safe for concurrent use.
type Egress struct {
	opts                      Options
	mode                      Mode
	policyFile, candidateFile string
	cluster                   netutil.Cluster
	dialer                    *netutil.Dialer
	clients                   clientCache
	defaultTransport          atomic.Pointer[http.Transport] // from GuardDefaultTransport
	causes                    recentSet[uint64]              // by hash

	mu        sync.Mutex // held for the whole of a change
	rules     atomic.Pointer[rules]
	listeners []func()
}

// New loads the policy and returns an Egress that applies it at once. A file
// that does not load is an error. opts may be nil.
func (c *Config) New(opts *Options) (*Egress, error) {
	policy, candidate, err := c.Load()
	if err != nil {
		return nil, err
	}
	e := &Egress{mode: c.Mode, policyFile: c.PolicyFile, candidateFile: c.CandidateFile, cluster: c.Cluster}
	e.rules.Store(&rules{
		policy: &policy, grantedPolicy: &policy,
		candidate: candidate, grantedCandidate: candidate,
		grants: map[string]allowlist.List{},
	})
	if opts != nil {
		e.opts = *opts
	}
	e.completeDialerOptions(c)
	e.opts.Logger = cmp.Or(e.opts.Logger, slog.Default())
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

// completeDialerOptions adds the Config's settings and the default logging to Options.Dialer.
func (e *Egress) completeDialerOptions(c *Config) {
	o := &e.opts.Dialer
	o.Proxy = cmp.Or(c.proxy(), c.withProxyFlags(o.Proxy))
	if c.TenantProxyMode != netutil.ProxyByAddress || c.given.tenantProxyMode {
		o.TenantProxyMode = c.TenantProxyMode
	}
	o.RedactErrors = o.RedactErrors || !e.opts.ShowErrors
	o.Unenforced = c.Mode != Enforce
	if o.OnRedact == nil {
		o.OnRedact = e.logCause
	}
	switch own := o.Observe; {
	case c.Mode == Off:
		o.Observe = nil
	case c.Mode == Audit:
		audit := newAuditLog(e.opts.Logger)
		o.Observe = func(ctx context.Context, d netutil.Decision) {
			audit.observe(ctx, d)
			if own != nil {
				own(ctx, d)
			}
		}
	case own == nil:
		o.Observe = e.logDecision
	}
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

// A LoadResult says whether a file's present content is in use.
type LoadResult struct {
	Path      string
	Candidate bool  // Path is the Config's CandidateFile
	Err       error // why the last good content stays in use instead; nil if the file loaded
}

// follow applies each new content of file.Path until ctx ends.
func (e *Egress) follow(ctx context.Context, file LoadResult, apply func(netutil.Policy) error) {
	onError := func(err error) {
		e.opts.Logger.Error("Not reloaded; the last good policy stays", "file", file.Path, "error", err)
		e.reportLoad(LoadResult{Path: file.Path, Candidate: file.Candidate, Err: err})
	}
	policyfile.Follow(ctx, file.Path, func(p netutil.Policy) error {
		if err := apply(p); err != nil {
			return err
		}
		e.reportLoad(file)
		return nil
	}, &policyfile.Options{
		Interval:  e.opts.ReloadInterval,
		OnError:   onError,
		OnWarning: func(string) {}, // apply logs them, if the policy has changed
	})
}

func (e *Egress) reportLoad(result LoadResult) {
	if e.opts.OnLoad != nil && result.Path != "" {
		e.opts.OnLoad(result)
	}
}
