package netutil_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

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
