package netutil

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"time"
)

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

	// RedactErrors makes errors fit for a tenant to read. The errors of checks,
	// dials, connections, [Dialer.Client] and wsdial then have only the message of
	// denycode.Describe as their text. net/http still adds the request's URL.
	//
	// Every error that Describe reports as a refusal then matches [ErrDenied],
	// including the failed lookup of an unlisted name. errors.Is and errors.As
	// still find the cause, and [Unredact] returns it for the admin's log.
	RedactErrors bool

	// MaxConnsPerScope limits the open connections and dials in progress of each
	// scope, including the scope "". Past it, a dial fails at once with
	// [ErrTooManyConns]. The default, 0, is no limit.
	MaxConnsPerScope int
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
