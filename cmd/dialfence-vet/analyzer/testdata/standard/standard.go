// Package standard has the ways out of the standard library.
package standard

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"net/smtp"
	"net/url"
	"time"

	"github.com/dialfence/dialfence/netutil"
)

func Functions(ctx context.Context, address string, req *http.Request) {
	net.Dial("tcp", address)                         // want `^net.Dial is not guarded: use dialer.DialContext$`
	go net.DialTimeout("udp", address, 0)            // want `net.DialTimeout`
	tls.Dial("tcp", address, nil)                    // want `tls.Dial is not guarded: use dialer.TLSDialFunc`
	http.Get(address)                                // want `http.Get`
	http.PostForm("https://"+address+"/", nil)       // want `http.PostForm`
	http.Get("https://example.com" + address)        // want `http.Get`
	http.DefaultClient.Do(req)                       // want `http.DefaultClient`
	http.DefaultTransport.RoundTrip(req)             // want `http.DefaultTransport`
	smtp.SendMail(address, nil, "", nil, nil)        // want `smtp.SendMail`
	new(net.Dialer).DialContext(ctx, "tcp", address) // want `net.Dialer`
}

func OneCauseForManyCalls(a, b string) {
	var d net.Dialer // want `net.Dialer`
	d.Dial("tcp", a)
	d.Dial("tcp", b)
}

func TLSDialers(address string) {
	inner := &net.Dialer{}
	tls.DialWithDialer(inner, "tcp", address, nil) // want `tls.DialWithDialer`
	d := tls.Dialer{                               // want `tls.Dialer`
		NetDialer: &net.Dialer{},
	}
	d.Dial("tcp", address)
}

var Get = http.Get // want `http.Get`

var Shared = &http.Client{Timeout: time.Second} // want `http.Client`

var zeroValue http.Client // want `http.Client`

type prober struct {
	client http.Client // want `http.Client`
}

func (p *prober) Probe(u string) {
	zeroValue.Get(u)
	p.client.Get(u)
}

type Holder struct{ Client http.Client }

func EmptyLiterals() (http.Client, Holder) {
	h := Holder{Client: http.Client{}} // want `http.Client`
	return http.Client{}, h            // want `http.Client`
}

func Unused() {
	_ = &http.Client{Timeout: time.Second} // want `http.Client`
}

func TransportIsTheCause() *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}, // want `http.Transport is not guarded`
	}
}

func DialerIsTheCause() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:       http.ProxyFromEnvironment,
		DialContext: (&net.Dialer{}).DialContext, // want `net.Dialer`
	}}
}

func Clone() *http.Client {
	t := http.DefaultTransport.(*http.Transport).Clone() // want `http.DefaultTransport`
	t.Proxy = http.ProxyFromEnvironment
	return &http.Client{Transport: t}
}

func OnlyWithTLS(d *netutil.Dialer, config *tls.Config) *http.Client {
	c := &http.Client{} // want `http.Client is not guarded: .* on every path`
	if config != nil {
		c.Transport = d.Transport(&http.Transport{TLSClientConfig: config})
	}
	return c
}

func NilOnOnePath(d *netutil.Dialer, guard bool) *http.Client {
	var rt http.RoundTripper
	if guard {
		rt = d.Transport(nil)
	}
	return &http.Client{Transport: rt} // want `http.Client`
}

func EarlyReturn(d *netutil.Dialer, plain bool) (*http.Client, error) {
	c := &http.Client{} // want `http.Client`
	if plain {
		return c, nil
	}
	c.Transport = d.Transport(nil)
	return c, nil
}

func GuardedTooLate(d *netutil.Dialer, u string) {
	c := &http.Client{} // want `http.Client`
	c.Get(u)
	c.Transport = d.Transport(nil)
}

func fetch(c *http.Client, u string) { c.Get(u) }

func GuardedTooLateForHelper(d *netutil.Dialer, u string) {
	c := &http.Client{} // want `http.Client`
	fetch(c, u)
	c.Transport = d.Transport(nil)
}

func OnlyTLSHook(d *netutil.Dialer) *http.Transport {
	return &http.Transport{DialTLSContext: d.TLSDialFunc(nil)} // want `http.Transport`
}

func BaseUsedDirectly(d *netutil.Dialer, req *http.Request) {
	base := &http.Transport{} // want `http.Transport`
	d.Transport(base).RoundTrip(req)
	base.RoundTrip(req)
}

type service struct {
	client  *http.Client
	forTest http.RoundTripper
}

func NewService(d *netutil.Dialer) *service {
	s := &service{client: &http.Client{}} // want `http.Client`
	if d != nil {
		s.client.Transport = d.Transport(nil)
	}
	return s
}

func (s *service) Fetch(u string) {
	s.client.Get(u)
	(&http.Client{Transport: s.forTest}).Get(u) // want `http.Client`
}

func Fallback(c *http.Client, u string) {
	if c == nil {
		c = http.DefaultClient // want `http.DefaultClient`
	}
	c.Get(u)
}

func Proxies(target *url.URL) []http.Handler {
	return []http.Handler{
		httputil.NewSingleHostReverseProxy(target), // want `httputil.NewSingleHostReverseProxy`
		&httputil.ReverseProxy{},                   // want `httputil.ReverseProxy`
	}
}

var endpoint = "https://example.com/"

func Endpoint() *string { return &endpoint }

func NotQuiteConstant(host string) {
	http.Get(endpoint) // want `http.Get`

	req, _ := http.NewRequest("GET", "https://example.com/", nil)
	req.URL.Host = host
	http.DefaultClient.Do(req) // want `http.DefaultClient`

	c := &http.Client{} // want `http.Client`
	c.Get("https://example.com/")
	c.Get(host)
}

func Generic[T ~string](u T) { http.Get(string(u)) } // want `http.Get`

var (
	emptyByValue = http.Client{}                    // want `http.Client`
	byValue      = net.Dialer{Timeout: time.Second} // want `net.Dialer`
	defaultAlias = http.DefaultClient               // want `http.DefaultClient`
	neverUsed    = &http.Transport{}                // want `http.Transport`
)

type embedding struct {
	http.Client // want `http.Client`
}

func Variables(e *embedding, u string) {
	emptyByValue.Get(u)
	byValue.Dial("tcp", u)
	defaultAlias.Get(u)
	e.Get(u)
}

func FunctionValues(u string, useTLS bool) *http.Transport {
	get := http.Get
	get(u)                       // want `http.Get`
	dial := (&net.Dialer{}).Dial // want `net.Dialer`
	if useTLS {
		dial = new(tls.Dialer).Dial // want `tls.Dialer`
	}
	dial("tcp", u)
	return &http.Transport{
		Dial: net.Dial, // want `net.Dial`
	}
}

func ChosenByBranch(d *netutil.Dialer, u string) {
	c := http.DefaultClient // want `http.DefaultClient`
	if d != nil {
		c = d.Client(nil)
	}
	c.Get(u)
}

func InContainers(clients map[string]*http.Client, out chan<- *http.Client) {
	clients["a"] = &http.Client{} // want `http.Client`
	out <- new(http.Client)       // want `http.Client`
	for range 3 {
		defer func() { out <- &http.Client{} }() // want `http.Client`
	}
}

func CheckedButNotGuarded(ctx context.Context, d *netutil.Dialer, u string) {
	if d.CheckURL(ctx, u) == nil {
		http.Get(u) // want `http.Get`
	}
}

func HookThatOnlyChecks(d *netutil.Dialer) *http.Transport {
	return &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := d.CheckURL(ctx, address); err != nil {
			return nil, err
		}
		var plain net.Dialer // want `net.Dialer`
		return plain.DialContext(ctx, network, address)
	}}
}
