package netutil

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/route"
)

const (
	idleConnTimeout     = 90 * time.Second
	tlsHandshakeTimeout = 10 * time.Second
)

// Transport returns a copy of base that connects only through d, with a
// connection pool of its own. base is not changed; nil stands for settings like
// those of http.DefaultTransport.
//
// The copy keeps the TLS configuration, timeouts, limits and HTTP/2 setting.
// It loses whatever could connect around the guard: Proxy (use [Options.Proxy])
// and the four dial hooks (use [Options.Connect], and move the settings of a TLS
// hook to TLSClientConfig). Setting one of them afterwards undoes the guard.
//
// Every connection is judged, those for redirects included. Bounds on bodies
// and rules for redirects are the client's business; see [Dialer.Client].
func (d *Dialer) Transport(base *http.Transport) *http.Transport {
	if base == nil {
		base = &http.Transport{
			ForceAttemptHTTP2:     true,
			MaxIdleConns:          100,
			IdleConnTimeout:       idleConnTimeout,
			TLSHandshakeTimeout:   tlsHandshakeTimeout,
			ExpectContinueTimeout: time.Second,
		}
	}
	t := base.Clone()
	t.DialContext, t.DialTLSContext = d.DialContext, nil
	t.Dial, t.DialTLS = nil, nil //nolint:staticcheck // deprecated, but net/http still calls them
	// Not nil, because some libraries take nil as leave to put in the environment's proxy.
	t.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }

	// A copied "h2" hook would put our connections into the pool of base, and of
	// every other copy. Have net/http set up HTTP/2 anew instead.
	t.ForceAttemptHTTP2 = base.TLSNextProto["h2"] != nil
	if t.ForceAttemptHTTP2 || t.Protocols != nil {
		t.TLSNextProto = nil
	}
	clear(t.TLSNextProto) // an empty map keeps HTTP/2 off

	if d.shared != nil && d.shared.proxies != nil {
		t.RegisterProtocol("http", &plainHTTP{t, d.shared.proxies})
	}
	return t
}

// plainHTTP prepares the http requests of a transport for a proxy, and hands
// them back to it. A dial hook alone cannot tell http from https.
//
// Forwarded requests keep their target as the key of the pool, so each
// connection to the proxy serves only the one target that it was judged for.
type plainHTTP struct {
	transport *http.Transport
	proxies   *proxies
}

// preparedKey holds the URL of a request that plainHTTP has prepared.
type preparedKey struct{}

func (p *plainHTTP) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Context().Value(preparedKey{}) == req.URL {
		return nil, http.ErrSkipAltProtocol
	}
	t, err := host.URLTarget(req.URL)
	if err != nil {
		closeBody(req)
		return nil, invalidTarget(err)
	}

	u, use := *req.URL, route.PlainHTTP
	via := p.proxies.choose("tcp", use, t)
	if via != nil && via.mode != ProxyByAddress && !via.socks {
		use = route.Forwarded
	}
	out := req.Clone(context.WithValue(route.With(req.Context(), use), preparedKey{}, &u))
	out.URL = &u
	if use == route.Forwarded {
		// Dial and request line get the same canonical host, so the proxy reads what was judged.
		u.Host = t.String()
		t.Rooted = false
		u.Opaque = "//" + strings.TrimSuffix(t.String(), ":80") + "/" + relativePath(req.URL)
		if out.Host == "" {
			out.Host = req.URL.Host
		}
		if auth := via.authorization(); auth != "" {
			out.Header.Set("Proxy-Authorization", auth)
		}
	}

	resp, err := p.transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	if use == route.Forwarded && refusedByProxy(resp) {
		resp.Body.Close()
		return nil, &ProxyError{StatusCode: resp.StatusCode}
	}
	resp.Request = req
	return resp, nil
}

// relativePath returns the path that net/http would send for u, without its first slash.
func relativePath(u *url.URL) string {
	if rest, ok := strings.CutPrefix(u.Opaque, "//"); ok {
		_, path, _ := strings.Cut(rest, "/")
		return path
	}
	return strings.TrimPrefix(cmp.Or(u.Opaque, u.EscapedPath()), "/")
}

// refusedByProxy tells a forwarding proxy's refusal from the target's answer. A
// 403 could be either, so it counts only if the proxy marks it as its own.
func refusedByProxy(resp *http.Response) bool {
	marked := resp.Header.Get("X-Squid-Error") != "" || resp.Header.Get("X-Smokescreen-Error") != ""
	return resp.StatusCode == http.StatusProxyAuthRequired || resp.StatusCode == http.StatusForbidden && marked
}

// closeBody keeps the promise of a RoundTripper that fails before sending.
func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}
