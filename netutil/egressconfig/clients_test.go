package egressconfig_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

func TestAClientInEveryReconcileReusesItsPool(t *testing.T) {
	server := newSite(t, true)
	egress, _ := newEgress(t, egressconfig.Config{}, fmt.Sprintf("scopes: {a: %q, b: %[1]q}", server.addr), egressconfig.Options{})
	for range 50 {
		for _, scope := range []string{"a", "b"} {
			require.Equal(t, "HTTP/2.0 200 0", mustFetch(t, clientFor(t, egress, egressconfig.Resource{Scope: scope, TLS: server.trust()}), server.URL))
		}
	}
	require.EqualValues(t, 2, server.accepted.Load(), "one connection for each scope")

	_, err := fetch(clientFor(t, egress, egressconfig.Resource{Scope: "c", TLS: server.trust()}), server.URL)
	require.ErrorIs(t, err, netutil.ErrDenied)
	otherName := server.trust()
	otherName.ServerName = "other.test"
	for _, config := range []*tls.Config{nil, {}, otherName} {
		_, err = fetch(clientFor(t, egress, egressconfig.Resource{Scope: "a", TLS: config}), server.URL)
		require.ErrorAs(t, err, new(*tls.CertificateVerificationError), "other TLS settings must not get the pooled connection")
	}

	// Settings with a function cannot be compared, so each gets a pool, up to a limit.
	verified := 0
	for range 50 {
		config := server.trust()
		config.VerifyConnection = func(tls.ConnectionState) error { verified++; return nil }
		mustFetch(t, clientFor(t, egress, egressconfig.Resource{Scope: "a", TLS: config}), server.URL)
	}
	require.Equal(t, 50, verified)
	require.Eventually(t, func() bool { return server.open.Load() <= 17 }, time.Minute, time.Millisecond)
}

func TestATenantsProxyInEachMode(t *testing.T) {
	secure := newSite(t, true)
	proxy := newProxy(t, secure.addr)
	for mode, want := range map[netutil.ProxyMode][]string{
		netutil.ProxyByAddress:        {"CONNECT 8.8.8.8:443", "CONNECT 8.8.8.8:80"},
		netutil.InsecureProxySendName: {"CONNECT example.com:443", "GET http://example.com/"},
		netutil.InsecureProxyResolves: {"CONNECT example.com:443", "GET http://example.com/"},
	} {
		var dns netutiltest.Resolver
		dns.Set("example.com", "8.8.8.8")
		var network netutiltest.Network // so that a dial around the proxy sends nothing
		egress, _ := newEgress(t, egressconfig.Config{TenantProxyMode: mode}, fmt.Sprintf("posture: PublicOnly, deny: denied.test, scopes: {a: '%s localhost'}", proxy.addr),
			egressconfig.Options{Dialer: netutil.Options{Resolver: &dns, Connect: onlyTo(proxy.addr, &network)}})
		client := clientFor(t, egress, egressconfig.Resource{Scope: "a", TLS: secure.trust(), Proxy: proxy.URL})
		mustFetch(t, client, "https://example.com/")
		mustFetch(t, client, "http://example.com/")
		got := lines(proxy.requests.take())
		require.Len(t, got, 2)
		for i := range want {
			require.Contains(t, got[i], want[i])
		}
		require.Equal(t, mode == netutil.InsecureProxyResolves, len(dns.Lookups()) == 0)

		dns.Set("localhost", "127.0.0.1")
		for _, target := range []string{"https://denied.test/", "http://denied.test/", "http://10.0.0.1/", "http://localhost/"} {
			_, err := fetch(client, target)
			require.ErrorIs(t, err, netutil.ErrDenied, target)
		}
		_, err := fetch(clientFor(t, egress, egressconfig.Resource{Scope: "b", Proxy: proxy.URL}), "http://example.com/")
		require.ErrorIs(t, err, netutil.ErrDenied, "the proxy itself is checked")
		require.Empty(t, proxy.requests.take())
		require.Empty(t, network.Attempts())
		client.CloseIdleConnections()

		_, err = egress.ClientFor(egressconfig.Resource{Proxy: "ftp://user:hunter2@proxy.test"})
		require.ErrorIs(t, err, netutil.ErrInvalidTarget)
		require.NotContains(t, netutil.Unredact(err).Error(), "hunter2")
	}
}

func TestUnrestrictedLeavesAnUnknownNameToATenantsProxy(t *testing.T) {
	proxy := newProxy(t, newSite(t, false).addr)
	for _, stricter := range []string{"posture: Unrestricted, deny: 10.0.0.0/8", "posture: PublicOnly, allow: " + proxy.addr} {
		egress, _ := newEgress(t, egressconfig.Config{}, "posture: Unrestricted",
			egressconfig.Options{Dialer: netutil.Options{Resolver: new(netutiltest.Resolver), Connect: onlyTo(proxy.addr, new(netutiltest.Network))}})
		r := egressconfig.Resource{Proxy: proxy.URL}
		client := clientFor(t, egress, r)
		mustFetch(t, client, "http://only-the-proxy-knows.test/")
		require.Contains(t, proxy.requests.take(), "CONNECT only-the-proxy-knows.test:80")
		dialer, err := egress.DialerFor(r)
		require.NoError(t, err)
		conn, err := dialer.Dial("tcp", "only-the-proxy-knows.test:22")
		require.NoError(t, err)
		proxy.requests.take()

		policy, err := policyfile.Parse([]byte("{" + stricter + "}"))
		require.NoError(t, err)
		require.NoError(t, egress.SetPolicy(policy))
		_, err = conn.Write([]byte("x"))
		require.ErrorIs(t, err, netutil.ErrDenied, "its address was never checked")
		conn.Close()
		_, err = fetch(client, "http://only-the-proxy-knows.test/")
		require.Error(t, err)
		require.Empty(t, proxy.requests.take())
	}
}

func TestCausesAreHiddenAndLoggedOnce(t *testing.T) {
	server, closed := newSite(t, true), newSite(t, false)
	closed.Close()
	policy := fmt.Sprintf("scopes: {a: [%q, %q]}", server.addr, closed.addr)
	egress, log := newEgress(t, egressconfig.Config{}, policy, egressconfig.Options{})
	for url, cause := range map[string]string{closed.URL: "connection refused", server.URL: "unknown authority", newSite(t, false).URL: "is Loopback"} {
		_, err := fetch(egress.Client("a"), url)
		require.NotContains(t, err.Error(), cause)
		logged := log.take()
		require.Equal(t, 1, strings.Count(logged, `"scope":"a","cause":`), logged)
		require.Contains(t, logged, cause)
	}

	egress, log = newEgress(t, egressconfig.Config{}, policy, egressconfig.Options{ShowErrors: true})
	_, err := fetch(egress.Client("a"), closed.URL)
	require.ErrorContains(t, err, "connection refused")
	require.Empty(t, log.take())
}

func TestACauseIsLoggedWithoutItsURLOrAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		egress, log := newEgress(t, egressconfig.Config{}, "posture: AllowlistOnly", egressconfig.Options{})
		cause := fmt.Errorf("notify: %w", &url.Error{Op: "Post", URL: "https://user@hooks.test/hunter2?token=hunter2", Err: os.ErrDeadlineExceeded})
		hide := func(scope string) []string {
			for range 100 {
				require.ErrorIs(t, egress.Dialer().Scope(scope).Redact(cause), cause)
			}
			return lines(log.take())
		}
		logged := hide("a")
		require.Len(t, logged, 1)
		require.Contains(t, logged[0], `"cause":"notify: Post https://hooks.test: i/o timeout"`)
		require.Len(t, hide("b"), 1)
		require.Empty(t, hide("a"))
		time.Sleep(time.Minute)
		require.Len(t, hide("a"), 1)
	})
}

// onlyTo returns a Connect that really connects only to one address.
func onlyTo(address string, rest *netutiltest.Network) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, target string) (net.Conn, error) {
		if target != address {
			return rest.Connect(ctx, network, target)
		}
		return new(net.Dialer).DialContext(ctx, network, target)
	}
}
