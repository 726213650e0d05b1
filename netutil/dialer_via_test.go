package netutil_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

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
