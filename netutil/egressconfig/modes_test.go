package egressconfig_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpproxy"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// The names in this test go only to a proxy, so nothing looks them up.
func TestOffAndAuditAreNetHTTP(t *testing.T) {
	plain, other, secure := newSite(t, false), newSite(t, false), newSite(t, true)
	adminProxy, tenantProxy := newProxy(t, secure.addr), newProxy(t, secure.addr)
	closed := newSite(t, false)
	closed.Close()
	t.Setenv("HTTP_PROXY", adminProxy.URL)
	t.Setenv("HTTPS_PROXY", adminProxy.URL)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")

	// transcript is everything that the caller and the peers saw.
	transcript := func(client *http.Client) (seen []string) {
		defer client.CloseIdleConnections()
		for _, target := range []string{
			plain.URL, secure.URL, plain.URL + "/large", closed.URL, "ftp://" + plain.addr, "https://" + plain.addr,
			plain.URL + "?to=" + other.URL, secure.URL + "?to=" + plain.URL, plain.URL + "?to=%3Fto%3D%25253A", "http://user:password@" + plain.addr,
			"http://only-the-proxy-knows.test/a%2Fb", "https://example.com/", "http://-odd_.test/",
		} {
			result, err := fetch(client, target)
			seen = append(seen, fmt.Sprintf("%s: %s %T %v", target, result, err, err))
			for _, peer := range []*site{plain, other, secure, adminProxy, tenantProxy} {
				seen = append(seen, peer.requests.take())
			}
		}
		return seen
	}

	for _, r := range []egressconfig.Resource{
		{Scope: "a"},
		{Scope: "a", TLS: secure.trust()},
		{Scope: "a", TLS: secure.trust(), Proxy: "http://user:password@" + tenantProxy.addr + "/ignored"},
	} {
		reference := http.DefaultTransport.(*http.Transport).Clone()
		fromEnvironment := httpproxy.FromEnvironment().ProxyFunc() // http.ProxyFromEnvironment, but not read only once
		reference.Proxy = func(req *http.Request) (*url.URL, error) {
			if r.Proxy != "" {
				return url.Parse(r.Proxy)
			}
			return fromEnvironment(req.URL)
		}
		reference.TLSClientConfig = r.TLS.Clone()
		want := transcript(&http.Client{Transport: reference})
		require.Contains(t, fmt.Sprint(want), "GET http://only-the-proxy-knows.test/a%2Fb")

		for _, mode := range []egressconfig.Mode{egressconfig.Off, egressconfig.Audit} {
			egress, log := newEgress(t, egressconfig.Config{Mode: mode}, "posture: AllowlistOnly", egressconfig.Options{
				Client: netutil.ClientOptions{HTTPSOnly: true, MaxRedirects: -1},
				Dialer: netutil.Options{MaxConnsPerScope: 1},
			})
			client := clientFor(t, egress, r)
			require.Zero(t, client.Timeout)
			require.IsType(t, &http.Transport{}, client.Transport)
			require.Equal(t, want, transcript(client))

			transport, err := egress.TransportFor(r)
			require.NoError(t, err)
			require.Equal(t, want, transcript(&http.Client{Transport: transport}))

			logged := log.take()
			if mode == egressconfig.Off {
				require.Empty(t, logged)
				continue
			}
			require.Contains(t, logged, `"decision":{"allowed":false,"reason":"name_not_listed","host":"only-the-proxy-knows.test","port":80,"scope":"a"}`)
			port := func(s *site) string { return fmt.Sprintf(`"port":%d,`, s.Listener.Addr().(*net.TCPAddr).Port) }
			require.NotContains(t, logged, port(adminProxy), "the policy does not apply to the admin's proxy")
			if r.Proxy != "" {
				require.Contains(t, logged, port(tenantProxy))
			}
		}
	}
}

func TestOffIsNetDialer(t *testing.T) {
	server := newSite(t, false)
	proxy := newProxy(t, server.addr)
	socket, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	require.NoError(t, err)
	defer socket.Close()
	egress, _ := newEgress(t, egressconfig.Config{Mode: egressconfig.Off}, "posture: AllowlistOnly", egressconfig.Options{})

	for _, c := range [][2]string{{"tcp", server.addr}, {"unix", socket.Addr().String()}, {"tcp", "127.0.0.1"}, {"tcp6", server.addr}} {
		describe := func(conn net.Conn, err error) string {
			if err == nil {
				defer conn.Close()
			}
			return fmt.Sprintf("%T %T %v", conn, err, err)
		}
		require.Equal(t, describe(net.Dial(c[0], c[1])), describe(egress.Dialer().Dial(c[0], c[1])))
	}
	require.NoError(t, egress.Dialer().Check(t.Context(), "169.254.169.254:80"))
	require.NoError(t, egress.Dialer().CheckURL(t.Context(), "http://user@a.test/"))
	require.NoError(t, egress.Policy().Check("a.test:80"))

	dialer, err := egress.DialerFor(egressconfig.Resource{Proxy: proxy.URL})
	require.NoError(t, err)
	conn, err := dialer.Dial("tcp", "only-the-proxy-knows.test:22")
	require.NoError(t, err)
	conn.Close()
	require.Contains(t, proxy.requests.take(), "CONNECT only-the-proxy-knows.test:22")
}

func TestOffAndAuditDialAsGRPCDoes(t *testing.T) {
	server := newSite(t, false)
	proxy := newProxy(t, server.addr)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	socket, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	require.NoError(t, err)
	defer socket.Close()
	egress, log := newEgress(t, egressconfig.Config{Mode: egressconfig.Audit}, "posture: AllowlistOnly",
		egressconfig.Options{Dialer: netutil.Options{Resolver: new(netutiltest.Resolver)}})
	require.False(t, egress.Dialer().Enforces())

	for _, address := range []string{"only-the-proxy-knows.test:443", server.addr, "unix://" + socket.Addr().String()} {
		conn, err := egress.Dialer().DialTCP(t.Context(), address)
		require.NoError(t, err)
		conn.Close()
		require.Len(t, lines(log.take()), 1, "the target is logged, and the proxy is not")
	}
	requests := lines(proxy.requests.take())
	require.Len(t, requests, 1)
	require.Contains(t, requests[0], "CONNECT only-the-proxy-knows.test:443")
}

func TestOffKeepsATransportsProxyWhenFromEnvironmentIsPreset(t *testing.T) {
	own, environment := newProxy(t, ""), newProxy(t, "")
	t.Setenv("HTTP_PROXY", environment.URL)
	egress, _ := newEgress(t, egressconfig.Config{Mode: egressconfig.Off, Proxy: netutil.Proxy{FromEnvironment: true}}, "posture: AllowlistOnly",
		egressconfig.Options{Dialer: netutil.Options{Resolver: new(netutiltest.Resolver)}})

	base := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: own.addr})}
	mustFetch(t, &http.Client{Transport: egress.Dialer().Transport(base)}, "http://a.test/")
	require.Contains(t, own.requests.take(), "GET http://a.test/")
	_, err := fetch(&http.Client{Transport: egress.Dialer().Transport(&http.Transport{})}, "http://a.test/")
	require.ErrorAs(t, err, new(*net.DNSError))
	require.Empty(t, environment.requests.take())
}

func TestAuditLogsEachVerdictOnceAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dns netutiltest.Resolver
		var network netutiltest.Network
		egress, log := newEgress(t, egressconfig.Config{Mode: egressconfig.Audit}, "posture: PublicOnly",
			egressconfig.Options{Dialer: netutil.Options{Resolver: &dns, Connect: network.Connect}})
		dial := func(scope, answer string) []string {
			dns.Set("a.test", answer)
			_, err := egress.Dialer().Scope(scope).Dial("tcp", "a.test:443")
			require.NotErrorIs(t, err, netutil.ErrDenied)
			return lines(log.take())
		}
		require.Contains(t, dial("a", "10.0.0.1")[0], `{"allowed":false,"reason":"class","host":"a.test","addr":"10.0.0.1","class":"Private","port":443,"scope":"a"}`)
		require.Empty(t, dial("a", "10.0.0.2"))
		require.Len(t, dial("b", "10.0.0.1"), 1)
		require.Contains(t, dial("a", "8.8.8.8")[0], `"allowed":true`)
		time.Sleep(time.Hour)
		require.Len(t, dial("a", "10.0.0.1"), 1)
		require.Len(t, dns.Lookups(), 5, "the audit makes no lookup of its own")
		require.Len(t, network.Attempts(), 5)
	})
}

func TestAuditLogsAConnectionWhileItIsOpen(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	synctest.Test(t, func(t *testing.T) {
		egress, log := newEgress(t, egressconfig.Config{Mode: egressconfig.Audit}, "posture: AllowlistOnly", egressconfig.Options{})
		conn, err := egress.Dialer().Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		require.IsType(t, &net.TCPConn{}, conn)
		time.Sleep(150 * time.Minute)
		require.Len(t, lines(log.take()), 3)

		require.NoError(t, egress.SetPolicy(netutil.Policy{Posture: netutil.Unrestricted()}))
		time.Sleep(2 * time.Minute)
		require.Contains(t, log.take(), `"allowed":true`)

		conn.Close()
		time.Sleep(2 * time.Hour)
		require.Empty(t, log.take())
	})
}

func TestAuditKeepsATransportsOtherDialHooks(t *testing.T) {
	errHook := errors.New("the hook was called")
	for scheme, base := range map[string]*http.Transport{
		"http":  {Dial: func(string, string) (net.Conn, error) { return nil, errHook }},
		"https": {DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return nil, errHook }},
	} {
		egress, log := newEgress(t, egressconfig.Config{Mode: egressconfig.Audit}, "posture: AllowlistOnly", egressconfig.Options{})
		_, err := fetch(&http.Client{Transport: egress.Dialer().Transport(base)}, scheme+"://"+newSite(t, false).addr)
		require.ErrorIs(t, err, errHook)
		require.Len(t, lines(log.take()), 1)
	}
}

func TestAuditLogsWhatIsOnlyChecked(t *testing.T) {
	egress, log := newEgress(t, egressconfig.Config{Mode: egressconfig.Audit}, "posture: AllowlistOnly", egressconfig.Options{})
	d := egress.Dialer()
	require.NoError(t, d.Check(t.Context(), "a.test:1"))
	require.NoError(t, d.CheckURL(t.Context(), "https://b.test/"))
	require.NoError(t, d.CheckAnyURL(t.Context(), "ssh://c.test:22/", nil))
	require.NoError(t, d.CheckAnyURL(t.Context(), "%", nil))
	require.Regexp(t, `(?s)"host":"a.test","port":1}.*"host":"b.test","port":443}.*"host":"c.test","port":22}`, log.take())
}
