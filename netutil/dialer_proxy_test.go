package netutil_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// These tests watch what a proxy is asked. test/interop has real ones.

const proxyAddr = "10.9.9.9:3128"

func withProxy(p netutil.Proxy) func(*netutil.Options) {
	return func(o *netutil.Options) { o.Proxy = &p }
}

// proxy gives every request at address the same answer and then echoes. It
// returns a function that lists the requests, each with its credentials.
func (l *lab) proxy(t *testing.T, address, answer string) func() []string {
	var mu sync.Mutex
	var asked []string
	serve(t, l.net.Listen(address), func(conn net.Conn) {
		req, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		mu.Lock()
		asked = append(asked, strings.TrimSpace(req.Method+" "+req.RequestURI+" "+req.Header.Get("Proxy-Authorization")))
		mu.Unlock()
		fmt.Fprint(conn, answer)
		_, _ = io.Copy(conn, conn)
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(asked)
	}
}

const (
	established = "HTTP/1.1 200 OK\r\n\r\n"
	forwarded   = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"
)

func TestTheEnvironmentCountsOnlyIfAsked(t *testing.T) {
	t.Setenv("HTTP_PROXY", "10.9.9.8:80")
	t.Setenv("HTTPS_PROXY", "http://"+proxyAddr)
	t.Setenv("NO_PROXY", "b.test, .internal")

	s := newSite(t, allowOnly("a.test"))
	for url := range protocols {
		mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{}), url)
	}
	require.ElementsMatch(t, []string{"10.0.0.1:80", "10.0.0.1:443"}, s.net.Attempts())

	fromEnv := netutil.Proxy{FromEnvironment: true, NoProxy: "sub.a.test"}
	addrs, err := fromEnv.Addresses()
	require.NoError(t, err)
	require.Equal(t, []string{proxyAddr, "10.9.9.8:80"}, addrs)
	s = newSite(t, allowOnly("*.test db.internal"), withProxy(fromEnv))
	s.dns.Set("db.internal", "127.0.0.1")
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for _, url := range []string{"http://a.test", "https://a.test", "http://b.test.", "https://sub.a.test"} {
		_, _ = get(c, url) // no proxy listens; the attempts show the routes
	}
	_, err = get(c, "http://db.internal")
	require.ErrorIs(t, err, netutil.ErrDenied, "a host of NO_PROXY gets the full check")
	require.Equal(t, []string{"10.9.9.8:80", proxyAddr, "10.0.0.1:80", "10.0.0.1:443"}, s.net.Attempts())
}

func TestBadProxySettings(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://u:hunter2%@proxy")
	for want, p := range map[string]netutil.Proxy{
		"exactly one":    {},
		"exactly one of": {URL: "proxy", FromEnvironment: true},
		"not a mode":     {URL: "proxy", Mode: 9},
		"the scheme":     {URL: "ftp://u:hunter2@proxy"},
		"escaped":        {URL: "http://u:1/hunter2@proxy"},
		"1 to 65535":     {URL: "http://u:hunter2@proxy:0"},
		"HTTPS_PROXY":    {FromEnvironment: true},
	} {
		_, err := netutil.NewDialer(netutil.Policy{}, &netutil.Options{Proxy: &p})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHTTPProxyIsRefusedUnderCGI(t *testing.T) {
	t.Setenv("REQUEST_METHOD", "GET")
	t.Setenv("HTTPS_PROXY", proxyAddr)
	t.Setenv("NO_PROXY", "other.test")
	for _, header := range []string{"10.6.6.6:80", "http://%"} {
		t.Setenv("HTTP_PROXY", header)
		proxy := netutil.Proxy{FromEnvironment: true}
		s := newSite(t, allowOnly("a.test"), withProxy(proxy))
		require.ErrorContains(t, errorOf(get(s.Client(nil), "http://a.test")), "CGI")
		require.Error(t, errorOf(get(s.Client(nil), "https://a.test")), "no proxy listens")
		require.Equal(t, []string{proxyAddr}, s.net.Attempts())
		addrs, err := proxy.Addresses()
		require.NoError(t, err)
		require.Equal(t, []string{proxyAddr}, addrs)
	}
}

const tenantProxyAddr = "10.8.8.8:3128"

func mustVia(t *testing.T, d *netutil.Dialer, proxyURL string) *netutil.Dialer {
	t.Helper()
	via, err := d.Via(proxyURL, nil)
	require.NoError(t, err)
	return via
}

func TestViaChecksTheProxyAndTheTarget(t *testing.T) {
	l := newLab(t, policy(t, `posture: PublicOnly, scopes: {a: proxy.a.svc}`))
	l.dns.Set("proxy.a.svc", "10.8.8.8")
	l.dns.Rebind("git.example", "8.8.8.8", "10.0.0.1")
	asked := l.proxy(t, tenantProxyAddr, established)
	via := mustVia(t, l.Dialer, "http://u:hunter2@proxy.a.svc:3128")

	err := dialErr(t, via, "git.example:443")
	require.ErrorIs(t, err, netutil.ErrDenied, "the proxy is granted only to scope a")
	require.ErrorContains(t, err, "the tenant's proxy")
	require.NotContains(t, err.Error(), "hunter2")
	require.Empty(t, l.net.Attempts())

	mustDial(t, via.Scope("a"), "git.example:443")
	for _, target := range []string{"git.example:443", "169.254.169.254:80"} {
		require.ErrorIs(t, dialErr(t, via.Scope("a"), target), netutil.ErrDenied)
	}
	require.Equal(t, []string{"CONNECT 8.8.8.8:443 Basic dTpodW50ZXIy"}, asked())
	require.Equal(t, []string{tenantProxyAddr}, l.net.Attempts())

	require.NoError(t, via.Scope("a").Check(t.Context(), "8.8.8.8:443"))
	require.ErrorIs(t, mustVia(t, l.Dialer, tenantProxyAddr).Check(t.Context(), "8.8.8.8:443"), netutil.ErrDenied)
}

func TestViaNeverGoesDirect(t *testing.T) {
	for _, mode := range []netutil.ProxyMode{netutil.ProxyByAddress, netutil.InsecureProxyResolves} {
		l := newLab(t, netutil.Policy{Posture: netutil.Unrestricted()}, withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: "*", Mode: mode}))
		l.dns.Set("localhost", "127.0.0.1")
		l.dns.Set("mixed.example", "fe80::1", "10.0.0.1")
		asked := l.proxy(t, "127.0.0.1:3128", established)
		via := mustVia(t, l.Dialer, "127.0.0.1:3128")

		for _, target := range []string{"127.0.0.1:1", "localhost:1", "169.254.169.254:1", "[fe80::1]:1"} {
			require.ErrorIs(t, dialErr(t, via, target), netutil.ErrDenied, target)
		}
		require.ErrorIs(t, errorOf(via.DialContext(t.Context(), "udp", "8.8.8.8:53")), netutil.ErrInvalidTarget)
		require.Empty(t, l.net.Attempts())

		mustDial(t, via, "mixed.example:1")
		conn, err := via.DialAddrs(t.Context(), "tcp", "", []netip.AddrPort{addrPort("10.0.0.2:1")})
		require.NoError(t, err)
		conn.Close()
		_, _ = get(via.Client(nil), "http://mixed.example") // the tunnel only echoes
		require.Equal(t, []string{"CONNECT 10.0.0.1:1", "CONNECT 10.0.0.2:1", "CONNECT 10.0.0.1:80"}, asked())
	}
}

func TestViaGoesThroughTheAdminsProxy(t *testing.T) {
	l := newLab(t, allowOnly("10.8.8.8 8.8.8.8"), withProxy(netutil.Proxy{URL: "admin:p@" + proxyAddr}))
	asked := make(chan string, 2)
	serve(t, l.net.Listen(proxyAddr), func(conn net.Conn) {
		for range 2 { // the admin's proxy, and then the tenant's behind it
			if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				asked <- req.Host + " " + req.Header.Get("Proxy-Authorization")
				fmt.Fprint(conn, established)
			}
		}
		_, _ = io.Copy(conn, conn)
	})
	mustDial(t, mustVia(t, l.Dialer, tenantProxyAddr), "8.8.8.8:443")
	require.Equal(t, tenantProxyAddr+" Basic YWRtaW46cA==", <-asked)
	require.Equal(t, "8.8.8.8:443 ", <-asked)
	require.Equal(t, []string{proxyAddr}, l.net.Attempts())
}

func TestViaIsRevokedOnEitherAddress(t *testing.T) {
	ca := testcert.NewCA(t)
	for _, kept := range []string{"10.8.8.8", "8.8.8.8", ""} {
		l := newLab(t, allowOnly("10.8.8.8 8.8.8.8"), limitConns(1))
		serve(t, tls.NewListener(l.net.Listen(tenantProxyAddr), ca.ServerConfig(t, "10.8.8.8")), func(conn net.Conn) {
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				fmt.Fprint(conn, established)
				_, _ = io.Copy(conn, conn)
			}
		})
		via, err := l.Via("https://"+tenantProxyAddr, ca.ClientConfig())
		require.NoError(t, err)
		conn := mustDial(t, via, "8.8.8.8:443")
		require.Equal(t, []netutil.Destination{{Addr: addrPort("8.8.8.8:443")}}, netutil.Destinations(conn))

		before := len(l.observed())
		require.NoError(t, l.SetPolicy(allowOnly(kept)))
		require.ErrorIs(t, ping(conn), netutil.ErrDenied)
		require.Len(t, l.observed(), before+1, "one connection, one revocation")

		require.NoError(t, l.SetPolicy(allowOnly("10.8.8.8 8.8.8.8")))
		mustDial(t, via, "8.8.8.8:443").Close() // the revoked connection no longer counts
		conn.Close()
		require.Zero(t, l.Tracked())
	}
}

func TestViaIsNoProbeForUnlistedAddresses(t *testing.T) {
	l := newLab(t, policy(t, `posture: Unrestricted, allow: "10.8.8.8 10.0.0.1"`))
	for _, c := range [][3]string{
		{"10.8.8.8:1", "10.0.0.1:1", denycode.ReasonUnreachable},
		{"10.8.8.9:1", "10.0.0.1:1", denycode.ReasonConnectionFailed},
		{"10.8.8.8:1", "10.0.0.2:1", denycode.ReasonConnectionFailed},
	} {
		require.Equal(t, c[2], denycode.Describe(dialErr(t, mustVia(t, l.Dialer, c[0]), c[1])).Reason, c)
	}
}

func TestViaRefusesAMalformedURL(t *testing.T) {
	l := newLab(t, netutil.Policy{})
	for _, proxyURL := range []string{"", " ", "ftp://u:hunter2@proxy", "http://u:hunter2%@proxy", "http://u:1/hunter2@proxy", "http://u:hunter2", "http://127.1", "unix:///hunter2"} {
		via, err := l.Via(proxyURL, nil)
		require.Nil(t, via)
		require.ErrorIs(t, err, netutil.ErrInvalidTarget, proxyURL)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNoProxyIgnoresTrailingDots(t *testing.T) {
	for _, noProxy := range []string{"a.test", "a.test.", "b.test., A.test. ,c.test", "a.test.:1", ".test."} {
		for _, target := range []string{"a.test:1", "a.test.:1"} {
			l := newLab(t, allowOnly("a.test"), withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: noProxy}))
			l.dns.Set("a.test", "10.0.0.1")
			require.Error(t, dialErr(t, l.Dialer, target))
			require.Equal(t, []string{"10.0.0.1:1"}, l.net.Attempts(), "%s with %s", target, noProxy)
		}
	}

	l := newLab(t, allowOnly("10.0.0.1"), withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: "*."}))
	require.Error(t, dialErr(t, l.Dialer, "10.0.0.1:1"))
	require.Equal(t, []string{proxyAddr}, l.net.Attempts(), `"*." is not "*"`)
}

func TestNoProxyMatchesEitherSpellingOfAService(t *testing.T) {
	p := policy(t, `posture: AllowlistOnly, allow: gnb.ran.svc, cluster: {domain: cluster.local}`)
	for noProxy, want := range map[string]string{".svc": "10.0.0.1:1", ".cluster.local": "10.0.0.1:1", "other.svc": proxyAddr} {
		for _, target := range []string{"gnb.ran.svc:1", "gnb.ran.svc.cluster.local.:1"} {
			l := newLab(t, p, withProxy(netutil.Proxy{URL: "squid.egress.svc:3128", NoProxy: noProxy}))
			l.dns.Set("gnb.ran.svc.cluster.local", "10.0.0.1")
			l.dns.Set("squid.egress.svc.cluster.local", "10.9.9.9")
			require.Error(t, dialErr(t, l.Dialer, target))
			require.Equal(t, []string{want}, l.net.Attempts(), "%s with %s", target, noProxy)
		}
	}
}

func TestSendNameMode(t *testing.T) {
	l := newLab(t, netutil.Policy{Posture: netutil.PublicOnly()}, withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxySendName}))
	l.dns.Set("a.example", "8.8.8.8", "8.8.4.4")
	l.dns.Set("mixed.example", "8.8.8.8", "10.0.0.1")
	asked := l.proxy(t, proxyAddr, established)

	conn := mustDial(t, l.Dialer, "A.example.:443")
	require.ErrorIs(t, dialErr(t, l.Dialer, "mixed.example:443"), netutil.ErrDenied, "the proxy might pick the refused answer")
	require.Equal(t, []string{"CONNECT a.example:443"}, asked())

	require.NoError(t, l.SetPolicy(policy(t, `posture: PublicOnly, deny: 8.8.4.4`)))
	require.ErrorIs(t, ping(conn), net.ErrClosed)
}

func TestProxyResolvesMode(t *testing.T) {
	const doc = `posture: PublicOnly, unlistedPorts: 443, deny: evil.example, allow: "gnb.svc 10.0.0.0/8"`
	l := newLab(t, policy(t, doc), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}))
	asked := l.proxy(t, proxyAddr, established)

	unlisted, listed := mustDial(t, l.Dialer, "a.example:443"), mustDial(t, l.Dialer, "gnb.svc:1")
	for _, target := range []string{"evil.example:443", "a.example:25", "169.254.169.254:443"} {
		require.ErrorIs(t, dialErr(t, l.Dialer, target), netutil.ErrDenied, target)
	}
	require.Equal(t, []string{"CONNECT a.example:443", "CONNECT gnb.svc:1"}, asked())
	require.Empty(t, l.dns.Lookups())

	require.NoError(t, l.SetPolicy(allowOnly("gnb.svc")))
	require.ErrorIs(t, ping(unlisted), net.ErrClosed)
	require.NoError(t, ping(listed))
}

func TestOurLocalAddressesAreNotTheProxys(t *testing.T) {
	p := policy(t, `posture: PublicOnly, allow: "127.0.0.1:8001 169.254.170.2:8001 10.0.0.1"`)
	for _, answer := range []string{"127.0.0.1", "169.254.170.2", "10.0.0.1"} {
		l := newLab(t, p, withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: "10.0.0.0/24"}))
		l.dns.Set("tenant.example", answer)
		l.echo(t, answer+":8001")
		mustDial(t, l.Dialer, "tenant.example:8001")
		require.Equal(t, []string{answer + ":8001"}, l.net.Attempts())
	}

	l := newLab(t, p, withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxySendName}))
	l.dns.Set("tenant.example", "127.0.0.1")
	require.ErrorContains(t, dialErr(t, l.Dialer, "tenant.example:8001"), "add it to NO_PROXY")
	require.Empty(t, l.net.Attempts())
}

func TestTheProxyIsAskedForTheCheckedAddress(t *testing.T) {
	l := newLab(t, policy(t, `posture: PublicOnly, allow: 127.0.0.1`), withProxy(netutil.Proxy{URL: "u:p%40ss@proxy.corp:3128"}))
	l.dns.Set("proxy.corp", "10.9.9.9")
	l.dns.Rebind("a.example", "2606:4700::1", "10.0.0.1")
	asked := l.proxy(t, proxyAddr, established+"hello")

	conn, err := l.DialContext(t.Context(), "tcp", "a.example:22")
	require.NoError(t, err)
	greeting := make([]byte, 5)
	_, err = io.ReadFull(conn, greeting)
	require.NoError(t, err)
	require.Equal(t, "hello", string(greeting), "what the target says first is not lost")
	for _, target := range []string{"a.example:22", proxyAddr, "proxy.corp:3128"} {
		require.ErrorIs(t, dialErr(t, l.Dialer, target), netutil.ErrDenied, target)
	}
	require.Equal(t, []string{"CONNECT [2606:4700::1]:22 Basic dTpwQHNz"}, asked())

	l.echo(t, "127.0.0.1:1")
	mustDial(t, l.Dialer, "127.0.0.1:1")
	_, _ = l.DialContext(t.Context(), "udp", "8.8.8.8:53")
	require.Equal(t, []string{proxyAddr, "127.0.0.1:1", "8.8.8.8:53"}, l.net.Attempts(), "loopback and UDP are direct")

	require.NoError(t, l.SetPolicy(netutil.Policy{}))
	require.ErrorIs(t, ping(conn), net.ErrClosed)
}

func TestProxyRefusals(t *testing.T) {
	for _, mode := range []netutil.ProxyMode{netutil.ProxyByAddress, netutil.InsecureProxyResolves} {
		for _, status := range []int{http.StatusForbidden, http.StatusProxyAuthRequired} {
			l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: "http://u:hunter2@" + proxyAddr, Mode: mode}))
			l.proxy(t, proxyAddr, fmt.Sprintf("HTTP/1.1 %d No\r\nX-Squid-Error: ERR 0\r\nContent-Length: 9\r\n\r\n", status))
			_, httpErr := get(l.Client(nil), "http://8.8.8.8")
			for _, err := range []error{dialErr(t, l.Dialer, "8.8.8.8:443"), httpErr} {
				var refused *netutil.ProxyError
				require.ErrorAs(t, err, &refused)
				require.Equal(t, status, refused.StatusCode)
				require.NotErrorIs(t, err, netutil.ErrDenied)
				require.NotContains(t, err.Error(), "hunter2")
			}
		}
	}
}

func TestAProxysRefusalOutranksItsOtherFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("a.example"), withProxy(netutil.Proxy{URL: proxyAddr}))
		l.dns.Set("a.example", "2606:4700::1", "8.8.8.8", "2606:4700::2")
		serve(t, l.net.Listen(proxyAddr), func(conn net.Conn) {
			if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil && req.Host == "8.8.8.8:443" {
				fmt.Fprint(conn, "HTTP/1.1 403 No\r\n\r\n")
			} else {
				fmt.Fprint(conn, "HTTP/1.1 503 No route\r\n\r\n")
			}
		})
		require.ErrorContains(t, dialErr(t, l.Dialer, "a.example:443"), "403")
	})
}

func TestBrokenProxies(t *testing.T) {
	for answer, want := range map[string]string{
		"SSH-2.0\n\n":               "not HTTP",
		strings.Repeat("x", 70<<10): "64 KiB",
		"HTTP/1.1 200 OK\r\n":       context.DeadlineExceeded.Error(),
	} {
		l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: proxyAddr}), func(o *netutil.Options) {
			if strings.Contains(want, "deadline") {
				o.Timeout = 50 * time.Millisecond
			}
		})
		l.proxy(t, proxyAddr, answer)
		require.ErrorContains(t, dialErr(t, l.Dialer, "8.8.8.8:443"), want)
	}
}

func TestConnectResponsesThatRFC9110Allows(t *testing.T) {
	for _, answer := range []string{
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </>\r\n\r\n" + established,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nContent-Length: 1, 2\r\n\r\n",
		"HTTP/1.0 204\n\n",
	} {
		l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: proxyAddr}))
		l.proxy(t, proxyAddr, answer)
		mustDial(t, l.Dialer, "8.8.8.8:443")
	}
	for answer, want := range map[string]string{
		"HTTP/1.1 101 Switching Protocols\r\n\r\n":             "answered 101",
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 403 No\r\n\r\n": "answered 403",
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 3000):  "64 KiB",
	} {
		l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: proxyAddr}))
		l.proxy(t, proxyAddr, answer)
		require.ErrorContains(t, dialErr(t, l.Dialer, "8.8.8.8:443"), want)
	}
}

func TestARefusedTunnelNamesTheRemedy(t *testing.T) {
	l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: proxyAddr}))
	l.proxy(t, proxyAddr, "HTTP/1.1 403 Forbidden\r\n\r\n")
	_, err := get(l.Client(nil), "http://8.8.8.8")
	for _, remedy := range []string{"acl SSL_ports port 80", "NO_PROXY", "InsecureProxySendName"} {
		require.ErrorContains(t, err, remedy)
	}
	require.ErrorContains(t, dialErr(t, l.Dialer, "8.8.8.8:22"), "acl SSL_ports port 22")
	require.NotContains(t, dialErr(t, l.Dialer, "8.8.8.8:443").Error(), "SSL_ports")
}

func TestAStalledTLSProxyDoesNotDelayAChangeOfPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := testcert.NewCA(t)
		l := newLab(t, allowOnly("8.8.8.8"), withProxy(netutil.Proxy{URL: "https://" + proxyAddr, TLS: ca.ClientConfig()}))
		serve(t, tls.NewListener(l.net.Listen(proxyAddr), ca.ServerConfig(t, "10.9.9.9")), func(conn net.Conn) {
			fmt.Fprint(conn, established)
			<-t.Context().Done()
		})
		conn, err := l.DialContext(t.Context(), "tcp", "8.8.8.8:443")
		require.NoError(t, err)
		require.NoError(t, conn.SetWriteDeadline(time.Now().Add(time.Second)))
		_, err = conn.Write(make([]byte, 1<<20))
		require.Error(t, err, "the buffers are full")

		start := time.Now()
		require.NoError(t, l.SetPolicy(netutil.Policy{}))
		require.Zero(t, time.Since(start))
	})
}
