package netutil

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/localname"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// A Dialer connects to the destinations that its policy permits. Make one with
// [NewDialer]. It is safe for concurrent use.
//
// It keeps track of its connections so that a change of policy can close them.
// A connection that is dropped without Close is therefore never garbage collected.
type Dialer struct {
	shared *sharedState
	scope  string
	hooks  *hooks          // those of Options, and any from WithHooks
	via    *tenantProxy    // nil unless the Dialer came from Via
	http   *transportHooks // nil unless the Dialer serves an http.Transport
}

// sharedState is what a Dialer has in common with those derived from it.
type sharedState struct {
	opts      Options           // with the defaults filled in
	router    *proxydial.Router // nil without Options.Proxy
	proxyMode ProxyMode

	// For Options.Unenforced.
	plainDial     dialFunc
	customNetwork bool // Options has a Resolver or a Connect

	policy    livePolicy
	candidate atomic.Pointer[Policy] // the Policy itself never changes
	changing  sync.Mutex             // held for the whole of a change of policy

	conns   conntrack.Tracker[*Dialer]
	limiter conntrack.Limiter
}

var errNoDialer = errors.New("netutil: the Dialer was not made by NewDialer")

// NewDialer validates and copies p, and returns a Dialer that enforces it. opts may be nil.
func NewDialer(p Policy, opts *Options) (*Dialer, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	s := &sharedState{opts: opts.withDefaults()}
	if limit := s.opts.MaxConnsPerScope; limit < 0 {
		return nil, fmt.Errorf("netutil: MaxConnsPerScope is %d; use a positive limit, or 0 for none", limit)
	}
	if s.opts.TenantProxyMode > InsecureProxyResolves {
		return nil, fmt.Errorf("netutil: TenantProxyMode %d is not a mode", s.opts.TenantProxyMode)
	}
	if s.opts.Unenforced {
		s.plainDial, s.customNetwork = opts.plainDial(), opts.Resolver != nil || opts.Connect != nil
		s.opts.Restrict, s.opts.RedactErrors, s.opts.MaxConnsPerScope, s.opts.Timeout = nil, false, 0, -1
	} else if proxy := s.opts.Proxy; proxy != nil {
		router, err := proxy.router()
		if err != nil {
			return nil, err
		}
		s.router, s.proxyMode = router, proxy.Mode
	}
	s.policy.pod = detectPod()
	s.policy.set(p)
	return &Dialer{shared: s, hooks: &hooks{s.opts.Restrict, s.opts.Observe}}, nil
}

// Scope returns a Dialer that also permits what [Policy.Scopes] grants to name,
// now or later. It is cheap, and follows d's policy and options.
//
// The scope belongs to the Dialer and not to a context, so each scope's HTTP
// client has its own connection pool, and cannot be handed another's connection.
func (d *Dialer) Scope(name string) *Dialer {
	scoped := *d
	scoped.scope = name
	return &scoped
}

// Policy returns a copy of the policy in force, with all its scopes.
func (d *Dialer) Policy() Policy {
	if d.validate() != nil {
		return Policy{}
	}
	return d.shared.policy.clone()
}

// validate returns an error if d is nil or the zero Dialer.
func (d *Dialer) validate() error {
	if d == nil || d.shared == nil {
		return errNoDialer
	}
	return nil
}

// currentPolicy returns the policy in force, as d's scope sees it.
func (d *Dialer) currentPolicy() ScopedPolicy { return d.shared.policy.scope(d.scope) }

// A Resolver looks up the addresses of a name. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Options configure a [Dialer]. Their functions are called from many goroutines at once.
type Options struct {
	// Resolver is called once for each dial of a name. The default is net.DefaultResolver.
	Resolver Resolver

	// Connect opens the connection. It only ever receives a permitted "ip:port",
	// or that of the configured proxy. The default is a zero net.Dialer.
	Connect func(ctx context.Context, network, address string) (net.Conn, error)

	// Restrict adds a rule of your own. It is called with each decision that
	// permits, and an error turns that decision into a refusal.
	//
	// It gets no context, because a pooled connection would carry the answer for
	// one request over to another. A change of policy calls it again for each
	// open connection, so it must not change the policy itself.
	Restrict func(d Decision) error

	// Observe is called with every decision: one for each address, one for a name
	// that is decided without a lookup, and one for each connection that a change
	// of policy closes. The dial waits for it to return.
	Observe func(ctx context.Context, d Decision)

	// Timeout limits a whole dial, including the lookup. The default is 30 s, and
	// a negative value leaves only the context's deadline.
	Timeout time.Duration

	// Proxy sends TCP connections through a proxy. If it is nil, none is used,
	// whatever the environment says. For a proxy that a tenant names, see [Dialer.Via].
	Proxy *Proxy

	// TenantProxyMode is [Proxy.Mode] for the proxies that tenants name; see [Dialer.Via].
	TenantProxyMode ProxyMode

	// RedactErrors makes errors fit for a tenant to read. The errors of checks,
	// dials, connections, [Dialer.Client] and wsdial then have only the message of
	// denycode.Describe as their text. net/http still adds the request's URL.
	//
	// Every error that Describe reports as a refusal then matches [ErrDenied],
	// including the failed lookup of an unlisted name. errors.Is and errors.As
	// still find the cause, and [Unredact] returns it for the admin's log.
	RedactErrors bool

	// OnRedact is called once with each cause that RedactErrors hides, for the admin's log.
	OnRedact func(scope string, cause error)

	// MaxConnsPerScope limits the open connections and dials in progress of each
	// scope, including the scope "". Past it, a dial fails at once with
	// [ErrTooManyConns]. The default, 0, is no limit.
	MaxConnsPerScope int

	// Unenforced makes a Dialer that refuses nothing. It dials as a net.Dialer does,
	// and its clients and transports are those of net/http: they take the
	// environment's proxy, and have no limits and plain errors. Observe still gets
	// what the policy would decide. Of the other options, only Resolver and Connect
	// apply, and Proxy to HTTP. Package egressconfig sets it in the modes Off and Audit.
	Unenforced bool
}

// withDefaults returns a copy of o, which may be nil.
func (o *Options) withDefaults() Options {
	var c Options
	if o != nil {
		c = *o
	}
	if c.Resolver == nil {
		c.Resolver = net.DefaultResolver
	}
	if c.Connect == nil {
		c.Connect = new(net.Dialer).DialContext
	}
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)
	return c
}

// withTimeout limits ctx by Options.Timeout.
func (d *Dialer) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.shared.opts.Timeout < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, d.shared.opts.Timeout)
}

// hooks are a Dialer's Restrict and Observe functions. Either may be nil.
type hooks struct {
	restrict func(Decision) error
	observe  func(context.Context, Decision)
}

// WithHooks returns a Dialer that calls restrict after [Options.Restrict], and
// observe after [Options.Observe]. Either may be nil. It is cheap, and
// [Dialer.Scope] and [Dialer.Via] keep the hooks.
//
// The hooks stay with the connections that the new Dialer opens: a change of
// policy calls restrict for them, and observe for each one that it closes.
func (d *Dialer) WithHooks(restrict func(Decision) error, observe func(context.Context, Decision)) *Dialer {
	if d.validate() != nil {
		return d
	}
	outer, combined := d.hooks, *d.hooks
	if restrict != nil {
		combined.restrict = func(decision Decision) error {
			if err := outer.callRestrict(decision); err != nil {
				return err
			}
			return restrict(decision)
		}
	}
	if observe != nil {
		combined.observe = func(ctx context.Context, decision Decision) {
			if outer.observe != nil {
				outer.observe(ctx, decision)
			}
			observe(ctx, decision)
		}
	}
	return d.replaceHooks(combined)
}

func (d *Dialer) replaceHooks(h hooks) *Dialer {
	derived := *d
	derived.hooks = &h
	return &derived
}

func (h *hooks) callRestrict(decision Decision) error {
	if h.restrict == nil {
		return nil
	}
	return h.restrict(decision)
}

// A query is the check of one destination, as a function, so that it can be run against
// both the policy in force and the candidate.
type query func(*ScopedPolicy) Decision

func destinationQuery(dest conntrack.Destination) query {
	return func(s *ScopedPolicy) Decision {
		if dest.Unresolved {
			return s.decideName(dest.Name, dest.Addr.Port(), false)
		}
		return s.Decide(dest.Name, dest.Addr)
	}
}

// authorize decides on a destination: first by the policy, and then by the
// program's own rules. The error is the refusal.
func (d *Dialer) authorize(s *ScopedPolicy, dest conntrack.Destination) (Decision, error) {
	decision := destinationQuery(dest)(s)
	if d.shared.opts.Unenforced {
		return decision, nil
	}
	if !decision.Allowed {
		return decision, s.refusal(decision, dest.Rooted, nil)
	}
	var cause error
	switch {
	case d.via != nil && isLocal(dest):
		cause = errLocalTarget
	case dest.Unresolved && d.proxyMode() != InsecureProxyResolves && !d.ignoresAddresses(s):
		cause = errUnresolved
	default:
		cause = d.hooks.callRestrict(decision)
	}
	if cause != nil {
		decision = restricted(decision)
	}
	return decision, s.refusal(decision, dest.Rooted, cause)
}

// isLocal reports whether dest is a different machine depending on who connects to it.
func isLocal(dest conntrack.Destination) bool {
	return proxydial.IsLocal(host.Normalize(dest.Addr.Addr())) || dest.Unresolved && localname.Addrs(dest.Name) != nil
}

// restricted returns the refusal of d's destination by a rule of the program.
func restricted(d Decision) Decision {
	return Decision{Reason: ReasonRestricted, Class: d.Class, Host: d.Host, Addr: d.Addr, Scope: d.Scope}
}

// observe reports a decision, together with the candidate policy's answer to q.
func (d *Dialer) observe(ctx context.Context, decision Decision, q query) {
	if d.hooks.observe == nil {
		return
	}
	if candidate := d.shared.candidate.Load(); candidate != nil {
		scoped := candidate.Scope(d.scope)
		decision.Candidate = new(q(&scoped))
	}
	d.hooks.observe(ctx, decision)
}
