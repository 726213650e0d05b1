package egressconfig

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/dialfence/dialfence/internal/httpbase"
	"github.com/dialfence/dialfence/netutil"
)

// A Resource is what one custom resource says about its connections.
type Resource struct {
	// Scope is usually the resource's namespace. Never take it from a field that a
	// tenant writes. The scope "" has no grant.
	Scope string

	// TLS has the resource's roots and client certificate, for its servers and
	// for an https proxy. It may be nil.
	TLS *tls.Config

	// Proxy is the URL of a proxy that the tenant named, or "". See netutil.Dialer.Via.
	Proxy string
}

// OperatorScope is for the operator's own connections, such as those to a metadata
// service for its cloud credentials. No namespace can have this name, so what the
// policy grants to it stays closed to tenants.
const OperatorScope = "dialfence:operator"

// Dialer returns the Dialer of the scope "". Change its policy through e, because
// a reload overwrites a change that is made directly.
func (e *Egress) Dialer() *netutil.Dialer { return e.dialer }

// DialerFor returns a Dialer with the resource's scope and proxy, for protocols
// other than HTTP. Like the other methods for a Resource, it fails only if the
// proxy's URL is malformed, with netutil.ErrInvalidTarget.
func (e *Egress) DialerFor(r Resource) (*netutil.Dialer, error) {
	if r.Proxy == "" {
		return e.dialer.Scope(r.Scope), nil
	}
	return e.dialer.Scope(r.Scope).Via(r.Proxy, r.TLS)
}

// TransportFor returns a new transport for the resource, for code that needs an
// *http.Transport. It is the caller's to change, apart from its Proxy and dial
// hooks, and has a pool of its own: keep it, or close its idle connections.
func (e *Egress) TransportFor(r Resource) (*http.Transport, error) {
	dialer, err := e.DialerFor(r)
	if err != nil {
		return nil, err
	}
	return dialer.Transport(e.baseTransport(r.TLS)), nil
}

// baseTransport returns the program's settings with config, which may be nil.
func (e *Egress) baseTransport(config *tls.Config) *http.Transport {
	base := cmp.Or(e.opts.Client.Transport, e.defaultTransport.Load())
	if config != nil {
		base = httpbase.Clone(base)
		base.TLSClientConfig = config.Clone()
	}
	return base
}

// ClientFor returns an HTTP client for the resource, with [Options.Client].
//
// Call it in each reconcile. The client is the caller's own, but its connection
// pool is shared with the resources that have the same scope, proxy and TLS
// settings. Scopes share no connection.
func (e *Egress) ClientFor(r Resource) (*http.Client, error) {
	shared, err := e.sharedClient(r)
	if err != nil {
		return nil, err
	}
	return new(*shared), nil
}

// Client is [Egress.ClientFor] for a resource that has only a scope. Do not modify
// the client, which is shared.
func (e *Egress) Client(scope string) *http.Client {
	client, _ := e.sharedClient(Resource{Scope: scope}) // only a proxy can be malformed
	return client
}

func (e *Egress) sharedClient(r Resource) (*http.Client, error) {
	dialer, err := e.DialerFor(r)
	if err != nil {
		return nil, err
	}
	return e.clients.get(r, e.opts.ClientIdleTimeout, func() *http.Client {
		opts := e.opts.Client
		opts.Transport = e.baseTransport(r.TLS)
		return dialer.Client(&opts)
	}), nil
}

// maxClientsPerScope limits the pools of one scope. It matters if a resource's
// TLS settings have a function, which cannot be compared, and are built anew each time.
const maxClientsPerScope = 16

// A clientCache keeps the HTTP clients that are in use. Resources come and go, so
// it drops a client that nobody asks for, and closes its idle connections. The
// client keeps working for whoever holds it.
type clientCache struct {
	mu      sync.Mutex
	byScope map[string][]*cachedClient // the least recently used first
}

type cachedClient struct {
	resource Resource
	tls      *tls.Config // a copy of resource.TLS as it was
	client   *http.Client
	expiry   *time.Timer
}

// get returns the resource's client, which it keeps for another ttl.
func (c *clientCache) get(r Resource, ttl time.Duration, newClient func() *http.Client) *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	clients := c.byScope[r.Scope]
	for i, cached := range clients {
		if cached.serves(r) && cached.expiry.Stop() {
			cached.expiry.Reset(ttl)
			c.byScope[r.Scope] = append(slices.Delete(clients, i, i+1), cached)
			return cached.client
		}
	}
	if len(clients) == maxClientsPerScope {
		clients[0].close()
		clients = slices.Delete(clients, 0, 1)
	}
	cached := &cachedClient{resource: r, tls: r.TLS.Clone(), client: newClient()}
	if r.TLS != nil && r.TLS.RootCAs != nil {
		cached.tls.RootCAs = r.TLS.RootCAs.Clone()
	}
	cached.expiry = time.AfterFunc(ttl, func() { c.drop(cached) })
	if c.byScope == nil {
		c.byScope = map[string][]*cachedClient{}
	}
	c.byScope[r.Scope] = append(clients, cached)
	return cached.client
}

// serves reports whether r has the settings that the client was made with.
// Operators read a resource's Secret in each reconcile, so it compares contents.
func (c *cachedClient) serves(r Resource) bool {
	if r.Proxy != c.resource.Proxy || r.TLS == nil || c.tls == nil {
		return r == c.resource
	}
	old, current := reflect.ValueOf(c.tls).Elem(), reflect.ValueOf(r.TLS).Elem()
	for field, a := range old.Fields() {
		if !field.IsExported() {
			continue
		}
		b := current.FieldByIndex(field.Index)
		var same bool
		if pool, ok := reflect.TypeAssert[*x509.CertPool](a); ok {
			same = pool.Equal(b.Interface().(*x509.CertPool))
		} else if a.Kind() == reflect.Func || a.Kind() == reflect.Interface {
			same = a.IsNil() == b.IsNil() && (a.IsNil() || r.TLS == c.resource.TLS)
		} else {
			same = reflect.DeepEqual(a.Interface(), b.Interface())
		}
		if !same {
			return false
		}
	}
	return true
}

func (c *cachedClient) close() {
	c.expiry.Stop()
	c.client.CloseIdleConnections()
}

func (c *clientCache) drop(cached *cachedClient) {
	c.mu.Lock()
	defer c.mu.Unlock()
	scope := cached.resource.Scope
	if rest := slices.DeleteFunc(c.byScope[scope], func(other *cachedClient) bool { return other == cached }); len(rest) > 0 {
		c.byScope[scope] = rest
	} else {
		delete(c.byScope, scope)
	}
	cached.close()
}

func (c *clientCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, clients := range c.byScope {
		for _, cached := range clients {
			cached.close()
		}
	}
	c.byScope = nil
}
