package egressproxy_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestEveryRefusalLooksTheSame(t *testing.T) {
	var dns netutiltest.Resolver
	var network netutiltest.Network
	dns.Set("db.prod.svc", "10.96.0.7")
	dns.Set("denied.test", "8.8.8.8")
	policy := netutil.Policy{Posture: netutil.PublicOnly(), Deny: allowlist.MustParse("denied.test")}
	p := startProxy(t, newDialer(t, policy, netutil.Options{Resolver: &dns, Connect: network.Connect}), egressproxy.Options{})

	want := reply{http.StatusForbidden, http.Header{
		"Proxy-Status":   {"dialfence-proxy; error=http_request_denied"},
		"Cache-Control":  {"no-store"},
		"Content-Type":   {"text/plain; charset=utf-8"},
		"Content-Length": {"91"},
	}, denycode.Describe(netutil.ErrDenied).Message + "\n"}
	for kind, request := range requestKinds {
		for _, target := range []string{"db.prod.svc:80", "missing.prod.svc:80", "denied.test:80", "10.96.0.7:80", "[fd00::1]:80"} {
			require.Equal(t, want, p.send(t, request(target, "")).reply(t), "%s %s", kind, target)
			require.Equal(t, egressproxy.ResultDenied, p.lastEvent().Result)
		}
	}
	require.Empty(t, network.Attempts())
}

func TestFailuresSayNoMoreThanDescribe(t *testing.T) {
	var network netutiltest.Network
	policy := netutil.Policy{Posture: netutil.Unrestricted(), Allow: allowlist.MustParse("10.0.0.1")}
	p := startProxy(t, newDialer(t, policy, netutil.Options{Connect: network.Connect}), egressproxy.Options{})
	for _, request := range requestKinds {
		listed := p.send(t, request("10.0.0.1:80", "")).reply(t)
		require.Equal(t, http.StatusBadGateway, listed.Status)
		require.Equal(t, "The destination could not be reached.\n", listed.Body)

		closedPort := p.send(t, request("10.0.0.2:80", "")).reply(t)
		require.Equal(t, http.StatusBadGateway, closedPort.Status)
		require.Equal(t, closedPort, p.send(t, request("missing.test:80", "")).reply(t))
	}
}

func TestMalformedRequests(t *testing.T) {
	var network netutiltest.Network
	p := startProxy(t, newDialer(t, netutil.Policy{Posture: netutil.Unrestricted()}, netutil.Options{Connect: network.Connect}), egressproxy.Options{})
	for _, line := range []string{
		"CONNECT listed.test", "CONNECT listed.test:0", "CONNECT 127.1:80", "CONNECT user:hunter2@listed.test:80",
		"CONNECT listed.test:80/path", "CONNECT /rpc", "GET /", "OPTIONS *", "GET https://listed.test/", "GET ftp://listed.test/",
		"GET http://user:hunter2@listed.test/", "GET http:///path", "GET http:opaque", "GET http://0x7f.1/",
	} {
		require.Equal(t, http.StatusBadRequest, p.send(t, line+" HTTP/1.1\r\nHost: listed.test\r\n\r\n").reply(t).Status, line)
		event := p.lastEvent()
		require.NotContains(t, event.Target+event.Err.Error(), "hunter2")
	}
	require.Empty(t, network.Attempts())
}

func TestRebindingFails(t *testing.T) {
	var dns netutiltest.Resolver
	var network netutiltest.Network
	dns.Rebind("flip.test", "8.8.8.8", "10.0.0.1")
	p := startProxy(t, newDialer(t, netutil.Policy{Posture: netutil.PublicOnly()}, netutil.Options{Resolver: &dns, Connect: network.Connect}), egressproxy.Options{})
	require.Equal(t, http.StatusBadGateway, p.send(t, connect("flip.test:443", "")).reply(t).Status)
	require.Equal(t, http.StatusForbidden, p.send(t, connect("flip.test:443", "")).reply(t).Status)
	require.Equal(t, []string{"8.8.8.8:443"}, network.Attempts())
}

func TestChainedProxies(t *testing.T) {
	origin, decoy := startOrigin(t, hello), startOrigin(t, hello)
	upstream := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{
		Credentials: []egressproxy.Credential{{User: "inner", Password: "secret"}},
	})
	dialer := newDialer(t, allow("listed.test, decoy.test"), netutil.Options{
		Proxy: &netutil.Proxy{URL: "http://inner:secret@" + upstream.ln.Addr().String(), Mode: netutil.InsecureProxyResolves},
	})

	// A Dialer knows the refusal as the proxy's, whether it forwards or tunnels.
	for _, scheme := range []string{"http", "https"} {
		_, err := dialer.Client(nil).Get(scheme + "://" + named("decoy.test", decoy.Listener)) //nolint:bodyclose // it fails
		var refusal *netutil.ProxyError
		require.ErrorAs(t, err, &refusal)
		require.Equal(t, http.StatusForbidden, refusal.StatusCode)
	}

	p := startProxy(t, dialer, egressproxy.Options{})
	require.Equal(t, "hello", get(t, p.client(t, nil), "http://"+named("listed.test", origin.Listener)).Body)
	c := p.send(t, connect(named("listed.test", origin.Listener), "")+"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	require.Equal(t, http.StatusOK, c.reply(t).Status)
	require.Equal(t, "hello", c.reply(t).Body)
	require.Len(t, upstream.recorded(), 4)
	require.Zero(t, decoy.conns.Load())
}

func TestOwnListenersAreNeverATarget(t *testing.T) {
	metrics, wildcard, other := startOrigin(t, hello), startOrigin(t, hello), startOrigin(t, hello)
	p := startProxy(t, newDialer(t, netutil.Policy{Posture: netutil.Unrestricted()}, netutil.Options{}), egressproxy.Options{
		OwnAddrs: []net.Addr{metrics.Listener.Addr(), &net.TCPAddr{IP: net.IPv6unspecified, Port: wildcard.Listener.Addr().(*net.TCPAddr).Port}},
	})
	for kind, request := range requestKinds {
		for _, own := range []net.Listener{p.ln, metrics.Listener, wildcard.Listener} {
			for _, host := range []string{"127.0.0.1", "listed.test", "[::ffff:127.0.0.1]"} {
				require.Equal(t, http.StatusForbidden, p.send(t, request(named(host, own), "")).reply(t).Status, "%s %s", kind, named(host, own))
			}
		}
		require.Equal(t, http.StatusOK, p.send(t, request(other.Listener.Addr().String(), "")).reply(t).Status)
	}
	require.Zero(t, metrics.conns.Load()+wildcard.conns.Load())
}

func TestAWildcardListenerIsRefusedAtEveryLocalAddress(t *testing.T) {
	var network netutiltest.Network // nothing is sent to these addresses
	p := startProxy(t, newDialer(t, netutil.Policy{Posture: netutil.Unrestricted()}, netutil.Options{Connect: network.Connect}), egressproxy.Options{
		OwnAddrs: []net.Addr{&net.TCPAddr{Port: 9090}},
	})
	local, err := net.InterfaceAddrs()
	require.NoError(t, err)
	for _, addr := range local {
		target := net.JoinHostPort(addr.(*net.IPNet).IP.String(), "9090")
		require.Equal(t, http.StatusForbidden, p.send(t, connect(target, "")).reply(t).Status, target)
	}
	p.send(t, connect("203.0.113.77:9090", "")).reply(t)
	require.Equal(t, []string{"203.0.113.77:9090"}, network.Attempts(), "another host may use the same port")
}

// A lineWriter delivers each line of a log.
type lineWriter chan []byte

func (w lineWriter) Write(p []byte) (int, error) {
	w <- bytes.Clone(p)
	return len(p), nil
}

func TestTheLogHasALineForEachDecision(t *testing.T) {
	origin := startOrigin(t, hello)
	dialer := newDialer(t, allow("listed.test"), netutil.Options{RedactErrors: true})
	require.NoError(t, dialer.SetCandidate(new(allow("decoy.test"))))
	lines := make(lineWriter, 10)
	p := startProxy(t, dialer, egressproxy.Options{
		Logger:      slog.New(slog.NewJSONHandler(lines, nil)),
		Credentials: []egressproxy.Credential{{User: "a", Password: "hunter2", Scope: "team-a"}},
	})

	for host, allowed := range map[string]bool{"listed.test": true, "decoy.test": false} {
		target := named(host, origin.Listener)
		for _, request := range []string{connect(target, basic("a:hunter2")), strings.Replace(forward(target, basic("a:hunter2")), "/ ", "/?token=hunter2 ", 1)} {
			c := p.send(t, request)
			status := c.reply(t).Status
			raw := <-lines
			require.NotContains(t, string(raw), "hunter2")
			var line struct {
				Client, Scope, Target, Error string
				Status                       int
				Decision                     struct {
					Allowed   bool
					Candidate struct{ Allowed bool }
				}
			}
			require.NoError(t, json.Unmarshal(raw, &line))
			require.Equal(t, []any{c.LocalAddr().String(), "team-a", target, status}, []any{line.Client, line.Scope, line.Target, line.Status})
			require.Equal(t, []bool{allowed, !allowed}, []bool{line.Decision.Allowed, line.Decision.Candidate.Allowed})
			require.Equal(t, !allowed, strings.Contains(line.Error, "to permit it"), "the admin gets the cause")
		}
	}
	require.Empty(t, lines)
}
