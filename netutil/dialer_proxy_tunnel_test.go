package netutil_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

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
