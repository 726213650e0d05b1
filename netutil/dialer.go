package netutil

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// A Resolver looks up the addresses of a name. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Options configure a [Dialer]. Its functions are called from many goroutines at once.
type Options struct {
	// Resolver is asked once for each dial of a name. The default is net.DefaultResolver.
	Resolver Resolver

	// Connect opens the connection. It only ever receives a permitted "ip:port",
	// or that of the configured proxy. The default is a zero net.Dialer.
	Connect func(ctx context.Context, network, address string) (net.Conn, error)

	// Restrict plugs in the caller's own rule. It sees each decision that would
	// permit, and an error turns that into a refusal. It gets no context, because
	// a pooled connection would carry one request's verdict over to another.
	// A change of policy asks it again about each open connection, so it must
	// not change the policy itself.
	Restrict func(d Decision) error

	// Observe gets every decision: one for each address, one for a name that is
	// judged without a lookup, and one for each connection that a change of
	// policy closes. The dial waits for it.
	Observe func(ctx context.Context, d Decision)

	// Timeout bounds a whole dial, lookup included. The default is 30 s, and a
	// negative value leaves only the context's deadline.
	Timeout time.Duration

	// Proxy sends TCP connections through a proxy. If it is nil, none is used,
	// whatever the environment says.
	Proxy *Proxy
}

const defaultDialTimeout = 30 * time.Second

// A Dialer connects to the destinations that its policy permits. Make one with
// [NewDialer]. It is safe for concurrent use.
//
// It keeps track of its connections so that a change of policy can close them;
// one that is dropped without Close is not collected.
type Dialer struct {
	shared *shared
	scope  string
}

// shared is the state that a Dialer has in common with its scopes.
type shared struct {
	opts    Options  // with the defaults filled in
	proxies *proxies // nil without a proxy
	// sharedTimer lets the timer of links end the dials of an address. It is off
	// for the caller's own Connect, which may go by its context's deadline.
	sharedTimer bool

	// What these point to never changes.
	policy, candidate atomic.Pointer[Policy]

	changing sync.Mutex // held for the whole of a change of policy
	links    linkSet
}

var errNoDialer = errors.New("netutil: the Dialer was not made by NewDialer")

// NewDialer validates and copies p, and returns a Dialer that enforces it. opts may be nil.
func NewDialer(p Policy, opts *Options) (*Dialer, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	s := &shared{}
	if opts != nil {
		s.opts = *opts
	}
	if s.opts.Resolver == nil {
		s.opts.Resolver = net.DefaultResolver
	}
	if s.opts.Connect == nil {
		s.opts.Connect, s.sharedTimer = new(net.Dialer).DialContext, true
	}
	if s.opts.Timeout == 0 {
		s.opts.Timeout = defaultDialTimeout
	}
	if s.opts.Proxy != nil {
		var err error
		if s.proxies, err = newProxies(s.opts.Proxy); err != nil {
			return nil, err
		}
	}
	s.policy.Store(p.clone())
	return &Dialer{shared: s}, nil
}

// Scope returns a Dialer that also permits what [Policy.Scopes] grants to name,
// now or later. It is cheap, and follows d's policy and options.
//
// The scope belongs to the Dialer and not to a context, so each scope's HTTP
// client has its own connection pool, and cannot be handed another's connection.
func (d *Dialer) Scope(name string) *Dialer { return &Dialer{shared: d.shared, scope: name} }

// Policy returns a copy of the policy in force, with all its scopes.
func (d *Dialer) Policy() Policy {
	if d.shared == nil {
		return Policy{}
	}
	return *d.shared.policy.Load().clone()
}

// current returns the policy in force, as d's scope sees it.
func (d *Dialer) current() ScopedPolicy { return d.shared.policy.Load().Scope(d.scope) }

// withTimeout bounds ctx by Options.Timeout.
func (d *Dialer) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.shared.opts.Timeout < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, d.shared.opts.Timeout)
}
