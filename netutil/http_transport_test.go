package netutil_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/dialfence/dialfence/netutil"
)

func clientOf(t *testing.T, transport *http.Transport) *http.Client {
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func TestTransportLeavesNoWayAround(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	errAround := errors.New("went around the guard")
	around := func(context.Context, string, string) (net.Conn, error) { return nil, errAround }
	oldAround := func(string, string) (net.Conn, error) { return nil, errAround }
	base := &http.Transport{
		TLSClientConfig: s.ca.ClientConfig(),
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, errAround },
		DialContext:     around,
		DialTLSContext:  around,
		Dial:            oldAround,
		DialTLS:         oldAround,
	}
	guarded := s.Transport(base)
	for _, c := range []*http.Client{clientOf(t, guarded), clientOf(t, guarded.Clone())} {
		for _, scheme := range []string{"http", "https"} {
			mustGet(t, c, scheme+"://a.test")
			_, err := get(c, scheme+"://b.test")
			require.ErrorIs(t, err, netutil.ErrDenied)
		}
	}
	_, err := get(clientOf(t, base), "https://a.test")
	require.ErrorIs(t, err, errAround, "base is not changed")
}

// bases makes transports that set up HTTP/2 in each of the ways there are, by the protocol that they speak.
func bases(t *testing.T, s *site) map[*http.Transport]string {
	configured := &http.Transport{TLSClientConfig: s.ca.ClientConfig()}
	require.NoError(t, http2.ConfigureTransport(configured))
	var onlyH1, both http.Protocols
	onlyH1.SetHTTP1(true)
	both.SetHTTP1(true)
	both.SetHTTP2(true)
	off := map[string]func(string, *tls.Conn) http.RoundTripper{}
	return map[*http.Transport]string{
		configured: "HTTP/2.0",
		{TLSClientConfig: s.ca.ClientConfig(), ForceAttemptHTTP2: true}:                    "HTTP/2.0",
		{TLSClientConfig: s.ca.ClientConfig(), Protocols: &both}:                           "HTTP/2.0",
		{TLSClientConfig: s.ca.ClientConfig()}:                                             "HTTP/1.1",
		{TLSClientConfig: s.ca.ClientConfig(), Protocols: &onlyH1}:                         "HTTP/1.1",
		{TLSClientConfig: s.ca.ClientConfig(), ForceAttemptHTTP2: true, TLSNextProto: off}: "HTTP/1.1",
	}
}

func TestScopesNeverShareAConnection(t *testing.T) {
	s := newSite(t, policy(t, `posture: AllowlistOnly, allow: b.test, scopes: {a: a.test}`))
	for base, proto := range bases(t, s) {
		before := len(s.net.Attempts())
		a, b := clientOf(t, s.Scope("a").Transport(base)), clientOf(t, s.Scope("b").Transport(base))
		for range 2 {
			require.Equal(t, proto, mustGet(t, a, "https://a.test"))
			_, err := get(b, "https://a.test")
			require.ErrorIs(t, err, netutil.ErrDenied)
			require.NotEqual(t, mustGet(t, a, "https://b.test/peer"), mustGet(t, b, "https://b.test/peer"))
		}
		require.Len(t, s.net.Attempts(), before+3, "each scope reuses its own connections, and only those")
	}
}

// The control for the test above: the usual way to choose a policy does leak.
func TestAScopeFromTheContextWouldLeak(t *testing.T) {
	type scopeKey struct{}
	s := newSite(t, policy(t, `posture: AllowlistOnly, scopes: {a: a.test}`))
	c := clientOf(t, &http.Transport{
		TLSClientConfig:   s.ca.ClientConfig(),
		ForceAttemptHTTP2: true,
		MaxConnsPerHost:   1,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return s.Scope(ctx.Value(scopeKey{}).(string)).DialContext(ctx, network, address)
		},
	})
	for url := range protocols {
		for i, scope := range []string{"b", "a", "b"} {
			req, err := http.NewRequestWithContext(context.WithValue(t.Context(), scopeKey{}, scope), http.MethodHead, url, nil)
			require.NoError(t, err)
			resp, err := c.Do(req)
			require.Equal(t, i > 0, err == nil, "b is refused only until a has connected")
			if err == nil {
				resp.Body.Close()
			}
		}
	}
}

func TestTransportKeepsTheDefaultHTTP2(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	for _, base := range []*http.Transport{nil, {}, http.DefaultTransport.(*http.Transport)} {
		guarded := s.Transport(base)
		guarded.TLSClientConfig = s.ca.ClientConfig()
		require.Equal(t, "HTTP/2.0", mustGet(t, clientOf(t, guarded), "https://a.test"))
	}
}

func TestProxyConnectHeaderGoesOnlyToTheAdminsProxy(t *testing.T) {
	l := newLab(t, allowOnly("8.8.8.8 10.8.8.8"), withProxy(netutil.Proxy{URL: "u:p@" + proxyAddr, NoProxy: "10.8.8.8"}))
	roles := make(chan string, 1)
	for _, address := range []string{proxyAddr, tenantProxyAddr} {
		serve(t, l.net.Listen(address), func(conn net.Conn) {
			if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				roles <- strings.Join(req.Header["X-Role"], ",")
			}
		})
	}
	roleSeen := func(d *netutil.Dialer, base *http.Transport) string {
		require.Error(t, errorOf(get(clientOf(t, d.Transport(base)), "https://8.8.8.8")), "the proxy hangs up")
		return <-roles
	}

	base := &http.Transport{ProxyConnectHeader: http.Header{"X-Role": {"a\r\nX-Role: b"}}}
	require.Equal(t, "a  X-Role: b", roleSeen(l.Dialer, base))
	require.Empty(t, roleSeen(mustVia(t, l.Dialer, tenantProxyAddr), base))
	base.GetProxyConnectHeader = func(_ context.Context, proxy *url.URL, target string) (http.Header, error) {
		return http.Header{"X-Role": {proxy.String(), target}}, nil
	}
	require.Equal(t, "http://"+proxyAddr+",8.8.8.8:443", roleSeen(l.Dialer, base))

	guarded := l.Transport(nil)
	guarded.ProxyConnectHeader = http.Header{"X-Role": {"set on the copy"}}
	require.Error(t, errorOf(get(clientOf(t, guarded), "https://8.8.8.8")))
	require.Equal(t, "set on the copy", <-roles)
}

func TestTransportKeepsTheHTTP2HealthCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, allowOnly("a.test"))
		config := s.ca.ServerConfig(t, "a.test")
		config.NextProtos = []string{"h2"}
		serve(t, tls.NewListener(s.net.Listen("10.0.0.1:1"), config), func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
		base := &http.Transport{TLSClientConfig: s.ca.ClientConfig(), ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: time.Second}}
		require.ErrorContains(t, errorOf(get(clientOf(t, s.Transport(base)), "https://a.test:1")), "connection lost")
	})
}

func TestPlainHTTPIsForwardedInTheInsecureModes(t *testing.T) {
	for _, mode := range []netutil.ProxyMode{netutil.InsecureProxySendName, netutil.InsecureProxyResolves} {
		l := newLab(t, allowOnly("a.example xn--fa-hia.example"), withProxy(netutil.Proxy{URL: "http://u:p@" + proxyAddr, Mode: mode}))
		l.dns.Set("a.example", "8.8.8.8")
		l.dns.Set("xn--fa-hia.example", "8.8.8.8")
		asked := l.proxy(t, proxyAddr, forwarded)
		c := l.Client(nil)
		require.Equal(t, "ok", mustGet(t, c, "http://A.example/a%2Fb?c=d"))
		mustGet(t, c, "http://fa\u1e9e.example:8080")

		req, err := http.NewRequest(http.MethodGet, "http://a.example", nil)
		require.NoError(t, err)
		req.Host = "169.254.169.254" // net/http would put this in the request line
		resp, err := c.Do(req)
		require.NoError(t, err)
		resp.Body.Close()

		for _, url := range []string{"http://b.example/", "http://" + proxyAddr} {
			_, err = get(c, url)
			require.ErrorIs(t, err, netutil.ErrDenied)
		}
		require.Equal(t, []string{
			"GET http://a.example/a%2Fb?c=d Basic dTpw", "GET http://xn--fa-hia.example:8080/ Basic dTpw", "GET http://a.example/ Basic dTpw",
		}, asked())
	}
}

func TestAForwardedRequestKeepsAnOpaquePath(t *testing.T) {
	l := newLab(t, allowOnly("a.example"), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}))
	asked := l.proxy(t, proxyAddr, forwarded)
	for i, opaque := range []string{"/bucket/a%2Fb", "//a.example/bucket/a%2Fb", "//b.example/bucket/a%2Fb"} {
		req, err := http.NewRequest(http.MethodDelete, "http://a.example?c=d", nil)
		require.NoError(t, err)
		req.URL.Opaque = opaque
		resp, err := l.Client(nil).Do(req)
		require.NoError(t, err)
		resp.Body.Close()
		require.Equal(t, "DELETE http://a.example/bucket/a%2Fb?c=d", asked()[i], opaque)
	}
}

// A dial that a hook makes must get a tunnel, not the bare connection to the proxy that a forwarded request gets.
func TestAHooksOwnDialIsNotForwarded(t *testing.T) {
	var l *lab
	l = newLab(t, allowOnly("a.example audit.example"), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}), func(o *netutil.Options) {
		o.Observe = func(ctx context.Context, d netutil.Decision) {
			if d.Host != "a.example" {
				return
			}
			if conn, err := l.DialContext(ctx, "tcp", "audit.example:514"); err == nil {
				conn.Close()
			}
		}
	})
	asked := l.proxy(t, proxyAddr, forwarded)
	mustGet(t, l.Client(nil), "http://a.example")
	require.Equal(t, []string{"CONNECT audit.example:514", "GET http://a.example/"}, asked())
}

func TestASOCKSProxyNeverGetsAForwardedRequest(t *testing.T) {
	l := newLab(t, allowOnly("a.example"), withProxy(netutil.Proxy{URL: "socks5://u:p@" + proxyAddr, Mode: netutil.InsecureProxyResolves}))
	serve(t, l.net.Listen(proxyAddr), func(conn net.Conn) {
		var version [1]byte
		if _, err := conn.Read(version[:]); err == nil && version[0] == 5 {
			_, _ = conn.Write([]byte{5, 0xff}) // no acceptable method
		}
	})
	_, err := get(l.Client(nil), "http://a.example")
	require.ErrorContains(t, err, "407")
}

func TestProxyStatusMarksAProxysOwnRefusal(t *testing.T) {
	const filter = `dialfence; error=http_request_denied; details="source address not permitted"`
	for status, refused := range map[string]bool{
		"dialfence-proxy; error=http_request_denied":                      true,
		`cdn, "a, b";error=destination_ip_prohibited;details="a, b"`:      true,
		"cdn; error=http_request_denied\r\nProxy-Status: dialfence-proxy": false,
		filter: false,
	} {
		l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}))
		l.proxy(t, proxyAddr, "HTTP/1.1 403 No\r\nProxy-Status: "+status+"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		_, err := get(l.Client(nil), "http://8.8.8.8")
		_, got := errors.AsType[*netutil.ProxyError](err)
		require.Equal(t, refused, got, status)
		require.Equal(t, refused, err != nil, status)
	}
}

func TestProxyCredentialsNeverTakeAPooledDirectConnection(t *testing.T) {
	s := newSite(t, policy(t, `posture: AllowlistOnly, allow: a.ns.svc, cluster: {domain: cluster.local}`),
		withProxy(netutil.Proxy{URL: "u:p@" + proxyAddr, NoProxy: ".cluster.local", Mode: netutil.InsecureProxyResolves}))
	s.dns.Set("a.ns.svc.cluster.local", "10.0.0.1")
	s.proxy(t, proxyAddr, forwarded)
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	require.Contains(t, mustGet(t, c, "http://A.NS.SVC/headers"), "User-Agent")
	require.NoError(t, s.SetPolicy(allowOnly("a.ns.svc")))
	require.Equal(t, "ok", mustGet(t, c, "http://a.ns.svc/headers"))
}
