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
// A request whose context is from [WithResource] is sent as [Egress.ClientFor] would
// send it. Both now start from the settings of http.DefaultTransport, unless
// [Options.Client] has a Transport. Any other request is checked under the scope "".
// So is one that net/http gives no way to keep apart: a WebSocket over TLS, and a
// request through a Clone of the transport or a pointer that was copied earlier.
// If an SDK sets Proxy on its Clone, see netutil.Dialer.Transport.
//
// The operator's own requests need a grant like any other. Grant what only they
// may reach to [OperatorScope], and give them a context with that scope.
func (e *Egress) GuardDefaultTransport() (restore func()) {
	original := http.DefaultTransport
	base, _ := original.(*http.Transport)
	guard := e.dialer.Transport(base)
	outer := guard.Clone()
	r := &router{egress: e, outer: outer}
	outer.RegisterProtocol("http", r)
	// net/http takes a struct of one field for HTTP/2, and passes CloseIdleConnections on to it.
	outer.RegisterProtocol("https", struct{ http.RoundTripper }{r})

	restoreBase := func() {}
	switch {
	case base != nil:
		restoreBase = copyHooks(base, guard)
	case e.mode != Enforce:
		r.wrapper = original
	default:
		e.opts.Logger.Warn("Replaced the program's own http.DefaultTransport, which cannot be guarded; wrap it after GuardDefaultTransport instead")
	}
	http.DefaultTransport = outer
	previous := e.defaultTransport.Swap(outer)
	e.clients.clear()
	return func() {
		http.DefaultTransport = original
		e.defaultTransport.Store(previous)
		restoreBase()
		r.CloseIdleConnections()
	}
}

// copyHooks gives t the hooks of guard.
func copyHooks(t, guard *http.Transport) (restore func()) {
	before := t.Clone()
	t.Proxy, t.GetProxyConnectHeader, t.OnProxyConnectResponse = guard.Proxy, guard.GetProxyConnectHeader, guard.OnProxyConnectResponse
	t.DialContext, t.DialTLSContext = guard.DialContext, guard.DialTLSContext
	t.DialTLS = guard.DialTLS //nolint:staticcheck // deprecated, but net/http still calls it
	t.CloseIdleConnections()  // a pooled connection needs no dial
	return func() { copyHooks(t, before) }
}

// A router sends each request of outer through the pool of its Resource.
type router struct {
	egress  *Egress
	outer   *http.Transport
	wrapper http.RoundTripper // a default transport of another type, which Off and Audit keep

	mu   sync.Mutex
	pool *http.Transport // for requests without a Resource
}

func (r *router) RoundTrip(req *http.Request) (*http.Response, error) {
	resource, ok := req.Context().Value(resourceKey{}).(Resource)
	switch {
	case r.wrapper != nil && resource.TLS == nil && resource.Proxy == "":
		_ = r.egress.dialer.Scope(resource.Scope).CheckURL(req.Context(), req.URL.Scheme+"://"+req.URL.Host) // only for the audit
		return r.wrapper.RoundTrip(req)
	case !ok:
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

// unscoped makes its pool at the first use, with any settings that the program has added by then.
func (r *router) unscoped() *http.Transport {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pool == nil {
		r.pool = r.egress.dialer.Transport(r.outer)
	}
	return r.pool
}

func (r *router) CloseIdleConnections() {
	r.egress.clients.clear()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pool != nil {
		r.pool.CloseIdleConnections()
	}
}
