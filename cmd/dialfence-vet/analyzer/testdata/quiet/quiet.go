// Package quiet has code that must not be reported.
package quiet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"k8s.io/client-go/rest"
)

func Direct(ctx context.Context, d *netutil.Dialer, e *egressconfig.Egress, u string) {
	d.Client(nil).Get(u)
	e.Client("team").Get(u)
	d.Scope("team").DialContext(ctx, "tcp", u)
	via, _ := d.Via(u, nil)
	(&http.Client{Transport: via.Transport(nil)}).Get(u)
	(&http.Client{Transport: &http.Transport{DialContext: d.DialContext}}).Get(u)
}

func newBase(config *tls.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{}).DialContext}
}

func tune(t *http.Transport) *http.Transport {
	t.MaxIdleConns = 1
	return t
}

var sharedBase = &http.Transport{}

func Bases(d *netutil.Dialer) []any {
	clone := http.DefaultTransport.(*http.Transport).Clone()
	clone.Proxy = http.ProxyFromEnvironment
	return []any{
		d.Transport(&http.Transport{}),
		d.Transport(tune(clone)),
		d.Transport(sharedBase),
		d.Client(&netutil.ClientOptions{Transport: newBase(nil)}),
	}
}

func Connect() {
	netutil.NewDialer(&netutil.Options{Connect: (&net.Dialer{KeepAlive: time.Second}).DialContext})
	var inner net.Dialer
	netutil.NewDialer(&netutil.Options{Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
		if network == "udp" {
			return net.Dial(network, address)
		}
		return inner.DialContext(ctx, network, address)
	}})
}

func SetLater(d *netutil.Dialer, config *tls.Config, check func() error) (*http.Client, error) {
	c := &http.Client{}
	if err := check(); err != nil {
		return nil, err
	}
	if config == nil {
		c.Transport = d.Transport(nil)
	} else {
		c.Transport = d.Transport(&http.Transport{TLSClientConfig: config})
	}
	return c, nil
}

func CloneWithoutProxy(d *netutil.Dialer) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DialContext = d.DialContext
	t.Proxy = nil
	return t
}

func Captured(d *netutil.Dialer, u string) func() {
	t := &http.Transport{}
	t = d.Transport(t)
	c := http.Client{Timeout: time.Second}
	c.Transport = t
	return func() { c.Get(u); t.CloseIdleConnections() }
}

func CopyOfDefault(d *netutil.Dialer, u string) {
	c := *http.DefaultClient
	c.Transport = d.Transport(nil)
	c.Get(u)
}

func newTransport(d *netutil.Dialer, mu *sync.Mutex) (http.RoundTripper, error) {
	mu.Lock()
	defer mu.Unlock()
	if d == nil {
		return nil, errors.New("no dialer")
	}
	return d.Transport(nil), nil
}

func FromHelper(d *netutil.Dialer, mu *sync.Mutex) *http.Client {
	rt, _ := newTransport(d, mu)
	return &http.Client{Transport: rt}
}

type Reconciler struct {
	Client    *http.Client
	transport http.RoundTripper
	own       *http.Client
	byValue   http.Client
}

type Option func(*Reconciler)

func WithTransport(rt http.RoundTripper) Option { return func(r *Reconciler) { r.transport = rt } }

func NewReconciler(d *netutil.Dialer, opts ...Option) *Reconciler {
	r := &Reconciler{own: &http.Client{}}
	r.own.Transport = d.Transport(nil)
	r.byValue.Transport = d.Transport(nil)
	for _, opt := range opts {
		opt(r)
	}
	return r
}

func (r *Reconciler) Reconcile(u string) {
	r.Client.Get(u)
	r.own.Get(u)
	r.byValue.Get(u)
	(&http.Client{Transport: r.transport}).Get(u)
}

var global = &http.Client{}

func Setup(d *netutil.Dialer) {
	global.Transport = d.Transport(nil)
	http.DefaultTransport = d.Transport(nil)
}

func UseGlobal(u string) { global.Get(u) }

type logging struct{ next http.RoundTripper }

func (l logging) RoundTrip(req *http.Request) (*http.Response, error) { return l.next.RoundTrip(req) }

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func Middleware(d *netutil.Dialer) (a, b *http.Client) {
	a, b = d.Client(nil), d.Client(nil)
	a.Transport = logging{a.Transport}
	next := b.Transport
	b.Transport = roundTripperFunc(func(req *http.Request) (*http.Response, error) { return next.RoundTrip(req) })
	return a, b
}

func Servers(d *netutil.Dialer, target *url.URL, address string) {
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = d.Transport(nil)
	listener, _ := net.Listen("tcp", address)
	go http.Serve(listener, proxy)
	(&http.Server{Addr: address}).ListenAndServe()
}

const api = "https://api.example.com"

var versionURL = api + "/version"

func get(u string) { http.Get(u) }

func Constants(ctx context.Context, id, socket string) {
	get(api)
	get(versionURL)
	http.Get(api + "/items/" + id)
	http.Get(fmt.Sprintf("%s/items/%s", api, id))
	net.Dial("tcp", "localhost:8125")
	net.Dial("unix", socket)
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, api, nil)
	req.URL.RawQuery = id
	http.DefaultClient.Do(req)
	c := &http.Client{Transport: &http.Transport{DialContext: (&net.Dialer{}).DialContext}}
	c.Do(req)
}

func Settings(rt http.RoundTripper) (bool, time.Duration) {
	return rt == http.DefaultTransport, http.DefaultTransport.(*http.Transport).IdleConnTimeout
}

func OwnCluster() {
	config, _ := rest.InClusterConfig()
	rest.HTTPClientFor(rest.CopyConfig(config))
	rest.HTTPClientFor(&rest.Config{Host: config.Host})
}

type cache struct {
	mu      sync.Mutex
	once    sync.Once
	client  *http.Client
	clients map[string]*http.Client
}

func (c *cache) Get(d *netutil.Dialer, scope string) *http.Client {
	c.once.Do(func() { c.client = &http.Client{Transport: d.Transport(nil)} })
	c.mu.Lock()
	defer c.mu.Unlock()
	client := &http.Client{}
	client.Transport = d.Scope(scope).Transport(nil)
	c.clients[scope] = client
	return client
}

type Provider interface{ Transport() http.RoundTripper }

func Indirect(p Provider, list []http.RoundTripper, byName map[string]http.RoundTripper, dial netutil.DialFunc) []*http.Client {
	return []*http.Client{
		{Transport: p.Transport()},
		{Transport: list[0]},
		{Transport: byName["a"]},
		{Transport: &http.Transport{DialContext: dial}},
	}
}

func newPlainClient() *http.Client { return &http.Client{Timeout: time.Second} }

func install(c *http.Client, d *netutil.Dialer) { c.Transport = d.Transport(nil) }

func GuardedByCaller(d *netutil.Dialer, u string) {
	c := newPlainClient()
	install(c, d)
	c.Get(u)
}

func ExistingClient(d *netutil.Dialer, c *http.Client) {
	c.Transport = d.Transport(c.Transport.(*http.Transport))
}

func BaseOnEitherPath(d *netutil.Dialer, config *tls.Config) *http.Client {
	base := http.DefaultTransport.(*http.Transport)
	if config != nil {
		base = &http.Transport{TLSClientConfig: config}
	}
	options := netutil.ClientOptions{}
	options.Transport = base
	return d.Client(&options)
}

func ConstantInLoop() {
	for _, u := range []string{"https://a.example.com", "https://b.example.com"} {
		http.Get(u)
	}
}
