package egressproxy_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func sources(text string) *denycode.Rules { return new(denycode.MustParseRules(text)) }

func TestAnOpenProxyDoesNotStart(t *testing.T) {
	for name, tt := range map[string]struct {
		opts   egressproxy.Options
		starts bool
	}{
		"nothing":                  {},
		"TLS alone":                {opts: egressproxy.Options{TLS: &tls.Config{}}},
		"rules that only allow":    {opts: egressproxy.Options{Sources: sources("allow 10.0.0.0/8; allow all;")}},
		"rules that only deny":     {opts: egressproxy.Options{Sources: sources("deny 10.0.0.0/8;")}},
		"rules open to IPv6":       {opts: egressproxy.Options{Sources: sources("deny 0.0.0.0/0; deny ::1;")}},
		"rules that list everyone": {opts: egressproxy.Options{Sources: sources("allow 0.0.0.0/0; deny all;")}},
		"closed rules":             {egressproxy.Options{Sources: sources("allow 10.0.0.0/8; deny all;")}, true},
		"credentials":              {egressproxy.Options{Credentials: []egressproxy.Credential{{User: "a", Password: "b"}}}, true},
		"client certificates":      {egressproxy.Options{TLS: &tls.Config{ClientCAs: testcert.NewCA(t).Pool}}, true},
	} {
		for _, address := range []string{"0.0.0.0:3128", "[::]:3128", "10.0.0.1:3128"} {
			var network netutiltest.Network
			server, err := egressproxy.New(newDialer(t, netutil.Policy{}, netutil.Options{}), &tt.opts)
			require.NoError(t, err)
			server.Close() // so that Serve returns if it accepts the listener
			want := egressproxy.ErrOpenProxy
			if tt.starts {
				want = http.ErrServerClosed
			}
			require.ErrorIs(t, server.Serve(network.Listen(address)), want, "%s on %s", name, address)
		}
	}
}

func TestSourceRules(t *testing.T) {
	origin := startOrigin(t, hello)
	dialer, target := newDialer(t, allow("listed.test"), netutil.Options{}), named("listed.test", origin.Listener)
	p := startProxy(t, dialer, egressproxy.Options{Sources: sources("allow 10.0.0.0/8; deny all code=404;")})
	for _, request := range requestKinds {
		c := p.send(t, request(target, "X-Forwarded-For: 10.0.0.1\r\n"))
		require.Equal(t, http.StatusNotFound, c.reply(t).Status)
		c.requireClosed(t)
		require.Equal(t, egressproxy.ResultSourceDenied, p.lastEvent().Result)
	}
	require.Zero(t, origin.conns.Load())

	p = startProxy(t, dialer, egressproxy.Options{Sources: sources("allow 127.0.0.1; deny all;")})
	require.Equal(t, "hello", p.send(t, forward(target, "")).reply(t).Body)
}

func TestMaxConns(t *testing.T) {
	target := named("listed.test", serveTCP(t, echo))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{MaxConns: 1})
	first := p.tunnel(t, target)
	require.Equal(t, http.StatusServiceUnavailable, p.send(t, "").reply(t).Status)
	require.Equal(t, egressproxy.ResultOverloaded, p.lastEvent().Result)
	first.requireEcho(t)

	first.Close()
	p.awaitConns(t, 0)
	p.tunnel(t, target).requireEcho(t)
}

func TestTheHeaderLimit(t *testing.T) {
	target := named("listed.test", serveTCP(t, echo))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	for size, want := range map[int]int{63 << 10: http.StatusOK, 64 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		require.Equal(t, want, p.send(t, connect(target, "X: "+strings.Repeat("x", size)+"\r\n")).reply(t).Status)
	}
	for fields, want := range map[int]int{499: http.StatusOK, 500: http.StatusRequestHeaderFieldsTooLarge} {
		require.Equal(t, want, p.send(t, connect(target, "Y:\r\n"+strings.Repeat("X:\r\n", fields))).reply(t).Status)
	}
	unfinished := p.send(t, "CONNECT "+target+" HTTP/1.1\r\n"+strings.Repeat("X:\r\n", 10_500))
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, unfinished.reply(t).Status)
}

func TestTimeouts(t *testing.T) {
	const target = "10.0.0.1:80"
	const idle, idleLimit = egressproxy.DefaultIdleTimeout, egressproxy.DefaultIdleTimeout * 9 / 8
	for name, tt := range map[string]struct {
		request  string
		trickle  int // bytes that follow, one each minute
		min, max time.Duration
	}{
		"no request":           {"", 0, egressproxy.DefaultHeaderTimeout, egressproxy.DefaultHeaderTimeout},
		"half a header":        {"CONNECT " + target, 0, egressproxy.DefaultHeaderTimeout, egressproxy.DefaultHeaderTimeout},
		"an idle tunnel":       {connect(target, ""), 0, idle, idleLimit},
		"a one-way tunnel":     {connect(target, ""), 30, 30*time.Minute + idle, 30*time.Minute + idleLimit},
		"a silent target":      {forward(target, ""), 0, idle, idleLimit},
		"half a body":          {forward(target, "Content-Length: 10\r\n"), 0, idle, idleLimit},
		"no following request": {forward("10.0.0.2:80", ""), 0, idle, idleLimit},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var network netutiltest.Network
				targetListener, proxyListener := network.Listen(target), network.Listen("127.0.0.1:3128")
				defer targetListener.Close()
				go func() { // the bubble does not end until the proxy has closed this side too
					if conn, err := targetListener.Accept(); err == nil {
						_, _ = io.Copy(io.Discard, conn)
					}
				}()
				server, err := egressproxy.New(newDialer(t, allow(target), netutil.Options{Connect: network.Connect}), &egressproxy.Options{Logger: discard})
				require.NoError(t, err)
				defer server.Close()
				go func() { _ = server.Serve(proxyListener) }()

				start := time.Now()
				conn, err := network.Connect(t.Context(), "tcp", "127.0.0.1:3128")
				require.NoError(t, err)
				_, err = io.WriteString(conn, tt.request)
				require.NoError(t, err)
				for range tt.trickle {
					time.Sleep(time.Minute)
					_, err = io.WriteString(conn, "x")
					require.NoError(t, err)
				}
				_, err = io.Copy(io.Discard, conn)
				require.NoError(t, err)
				require.WithinRange(t, time.Now(), start.Add(tt.min), start.Add(tt.max))
			})
		})
	}
}

func TestShutdownWaitsForTunnels(t *testing.T) {
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	c := p.tunnel(t, named("listed.test", serveTCP(t, echo)))
	idle := p.send(t, forward("decoy.test", ""))
	idle.reply(t)

	done := make(chan error, 1)
	go func() { done <- p.Shutdown(t.Context()) }()
	idle.requireClosed(t)
	c.requireEcho(t)
	require.Empty(t, done)
	c.Close()
	require.NoError(t, <-done)
}

func TestShutdownClosesTunnelsWhenItsContextEnds(t *testing.T) {
	targetClosed := make(chan struct{})
	target := serveTCP(t, func(conn *net.TCPConn) {
		echo(conn)
		close(targetClosed)
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	c := p.tunnel(t, named("listed.test", target))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, p.Shutdown(ctx), context.Canceled)
	c.requireClosed(t)
	<-targetClosed
}

func TestStrangersMakeRoom(t *testing.T) {
	target := named("listed.test", serveTCP(t, echo))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{
		MaxConns: 4, HeaderTimeout: time.Hour, Credentials: []egressproxy.Credential{{User: "a", Password: "1"}},
	})
	withoutBody := p.send(t, "POST http://"+target+"/ HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n")
	require.Equal(t, http.StatusProxyAuthRequired, withoutBody.reply(t).Status)
	p.awaitConns(t, 0)

	for range 4 {
		for range 10 {
			p.send(t, "CONNECT ")
		}
		c := p.send(t, connect(target, basic("a:1")))
		require.Equal(t, http.StatusOK, c.reply(t).Status)
		defer c.requireEcho(t)
	}
	require.Equal(t, 4, p.Conns())
}

func TestOneScopeCannotTakeEveryConnection(t *testing.T) {
	target := named("listed.test", serveTCP(t, echo))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{MaxConns: 40, Credentials: []egressproxy.Credential{
		{User: "a", Password: "1", Scope: "a"}, {User: "b", Password: "1", Scope: "b"}, {User: "c", Password: "1", Scope: "c"},
	}})
	for _, scope := range []struct {
		credential, request string
		status, want        int
	}{
		{"a:1", forward("decoy.test", basic("a:1")), http.StatusForbidden, 30}, // idle connections count too
		{"b:1", connect(target, basic("b:1")), http.StatusOK, 7},
		{"c:1", connect(target, basic("c:1")), http.StatusOK, 2},
	} {
		for range scope.want {
			require.Equal(t, scope.status, p.send(t, scope.request).reply(t).Status, scope.credential)
		}
		require.Equal(t, http.StatusServiceUnavailable, p.send(t, scope.request).reply(t).Status, scope.credential)
	}
}

func TestOneAddressCannotTakeEveryConnection(t *testing.T) {
	target := named("listed.test", serveTCP(t, echo))
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{MaxConns: 8, Sources: sources("allow 127.0.0.0/8;")})
	for range 6 {
		p.tunnel(t, target)
	}
	require.Equal(t, http.StatusServiceUnavailable, p.send(t, connect(target, "")).reply(t).Status)
}

func TestAuditRefusesOnlyOwnListeners(t *testing.T) {
	origin := startOrigin(t, hello)
	policy := allow("")
	policy.Scopes = map[string]allowlist.List{"a": allowlist.MustParse("listed.test")}
	p := startProxy(t, newDialer(t, policy, netutil.Options{}), egressproxy.Options{
		Audit:       newDialer(t, netutil.Policy{Posture: netutil.Unrestricted()}, netutil.Options{}),
		Credentials: []egressproxy.Credential{{User: "a", Password: "1", Scope: "a"}},
	})
	for kind, request := range requestKinds {
		for host, allowed := range map[string]bool{"listed.test": true, "decoy.test": false} {
			require.Equal(t, http.StatusOK, p.send(t, request(named(host, origin.Listener), basic("a:1"))).reply(t).Status, kind)
			d := p.lastEvent().Decisions[0]
			require.Equal(t, []any{allowed, host, "a"}, []any{d.Allowed, d.Host, d.Scope})
		}
		require.Equal(t, http.StatusForbidden, p.send(t, request(named("listed.test", p.ln), basic("a:1"))).reply(t).Status, kind)
	}
}

func TestDialOwnComesFirst(t *testing.T) {
	origin := startOrigin(t, hello)
	p := startProxy(t, newDialer(t, allow(""), netutil.Options{}), egressproxy.Options{DialOwn: func(_ context.Context, address string) (conn net.Conn) {
		if address == "own.test:80" {
			conn, _ = net.Dial("tcp", origin.Listener.Addr().String())
		}
		return conn
	}})
	for _, request := range requestKinds {
		require.Equal(t, http.StatusOK, p.send(t, request("own.test:80", "")).reply(t).Status)
		require.Equal(t, http.StatusForbidden, p.send(t, request("decoy.test:80", "")).reply(t).Status)
	}
}
