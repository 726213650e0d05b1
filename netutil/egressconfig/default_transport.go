package egressconfig

import (
	"context"
	"net/http"
	"sync"
)

type resourceKey struct{}

// WithResource returns a context whose requests through a guarded
// http.DefaultTransport are sent for r. See [Egress.GuardDefaultTransport].
func WithResource(ctx context.Context, r Resource) context.Context {
	return context.WithValue(ctx, resourceKey{}, r)
}

// ResourceFrom returns the Resource that [WithResource] put into ctx. Without
// one it returns the zero Resource, which has no grant.
func ResourceFrom(ctx context.Context) Resource {
	r, _ := ctx.Value(resourceKey{}).(Resource)
	return r
}

// GuardDefaultTransport guards the SDKs that take no client, and use
// http.DefaultTransport. Call it at start-up, before anything sends a request.
// http.DefaultTransport stays an *http.Transport, and restore undoes the change.
//
// A request whose context is from [WithResource] is sent as [Egress.ClientFor]
// would send it, with the settings of [Options.Client]. Any other is checked under
// the scope "". So is every request through a Clone of the transport, or through a
// pointer to it that was copied earlier, since those have one pool for all their
// callers. If an SDK sets Proxy on its Clone, only that proxy is checked.
//
// The operator's own requests need a grant like any other. Grant what only they
// may reach to [OperatorScope], and give them a context with that scope.
func (e *Egress) GuardDefaultTransport() (restore func()) {
	original := http.DefaultTransport
	base, _ := original.(*http.Transport)
	guard := e.dialer.Transport(base)

	// The new transport hands every request to the router. It must not set up
	// HTTP/2, which would claim the scheme https, but its clones must.
	outer := guard.Clone()
	http2, protocols, nextProto := outer.ForceAttemptHTTP2, outer.Protocols, outer.TLSNextProto
	outer.ForceAttemptHTTP2, outer.Protocols, outer.TLSNextProto = false, nil, nil
	outer.CloseIdleConnections() // net/http decides on HTTP/2 at the first call of any method
	outer.ForceAttemptHTTP2, outer.Protocols, outer.TLSNextProto = http2, protocols, nextProto

	r := &router{egress: e, unscoped: sync.OnceValue(func() *http.Transport { return e.dialer.Transport(outer) })}
	outer.RegisterProtocol("http", r)
	outer.RegisterProtocol("https", r)
	http.DefaultTransport = outer

	restoreBase := func() {}
	if base != nil {
		restoreBase = copyHooks(base, guard)
	}
	return func() {
		http.DefaultTransport = original
		restoreBase()
		r.unscoped().CloseIdleConnections()
	}
}

// copyHooks gives t the proxy and the dial hooks of guard.
func copyHooks(t, guard *http.Transport) (restore func()) {
	before := &http.Transport{Proxy: t.Proxy, DialContext: t.DialContext, DialTLSContext: t.DialTLSContext}
	t.Proxy, t.DialContext, t.DialTLSContext = guard.Proxy, guard.DialContext, guard.DialTLSContext
	t.CloseIdleConnections() // a pooled connection needs no dial
	return func() { copyHooks(t, before) }
}

// A router sends each request through the pool of its Resource.
type router struct {
	egress   *Egress
	unscoped func() *http.Transport // made at first use, with any settings that the program has added by then
}

func (r *router) RoundTrip(req *http.Request) (*http.Response, error) {
	resource, ok := req.Context().Value(resourceKey{}).(Resource)
	if !ok {
		return r.unscoped().RoundTrip(req)
	}
	client, err := r.egress.sharedClient(resource)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	return client.Transport.RoundTrip(req)
}
