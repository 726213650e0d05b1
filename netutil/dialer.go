package netutil

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dialfence/dialfence/internal/conntrack"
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
	if proxy := s.opts.Proxy; proxy != nil {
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
