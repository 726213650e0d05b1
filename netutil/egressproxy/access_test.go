package egressproxy_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestAWrongOrMissingCredentialGets407(t *testing.T) {
	origin := startOrigin(t, hello)
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{
		Credentials: []egressproxy.Credential{{User: "a", Password: "pass:word", Scope: "a"}},
	})
	target := named("listed.test", origin.Listener)
	for kind, request := range requestKinds {
		for _, header := range []string{
			"", basic("a:"), basic("a:pass"), basic("b:pass:word"), basic(":"), basic("a:pass:word") + basic("a:wrong"),
			"Proxy-Authorization: Bearer YTpwYXNzOndvcmQ=\r\n", "Proxy-Authorization: Basic YTpwYXNzOndvcmQ=!\r\n", "Authorization: Basic YTpwYXNzOndvcmQ=\r\n",
		} {
			c := p.send(t, request(target, header))
			got := c.reply(t)
			require.Equal(t, http.StatusProxyAuthRequired, got.Status, "%s %q", kind, header)
			require.Equal(t, `Basic realm="dialfence-proxy"`, got.Header.Get("Proxy-Authenticate"))
			c.requireClosed(t)
		}
	}
	require.Zero(t, origin.conns.Load())
	require.Equal(t, "hello", p.send(t, forward(target, "proxy-authorization: basic YTpwYXNzOndvcmQ=\r\n")).reply(t).Body)
}

func TestAClientCertificateGivesTheScope(t *testing.T) {
	ca, origin := testcert.NewCA(t), startOrigin(t, hello)
	config := ca.ServerConfig(t, "proxy.test")
	config.ClientCAs = ca.Pool
	config.ClientAuth = tls.RequestClientCert // would not verify, if New left it
	policy := allow("")
	policy.Scopes = map[string]allowlist.List{"team-a": allowlist.MustParse("listed.test")}
	p := startProxy(t, newDialer(t, policy, netutil.Options{}), egressproxy.Options{
		TLS: config, Credentials: []egressproxy.Credential{{User: "a", Password: "1", Scope: "team-a"}},
	})
	teamA, teamB, forged := ca.Issue(t, "team-a").TLS, ca.Issue(t, "team-b").TLS, testcert.NewCA(t).Issue(t, "team-a").TLS

	dial := func(certificate tls.Certificate, request string) *rawClient {
		c := p.send(t, "")
		conn := tls.Client(c.TCPConn, &tls.Config{
			RootCAs: ca.Pool, ServerName: "proxy.test",
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
		})
		_, _ = io.WriteString(conn, request) // a failure shows in the reply
		c.reader = bufio.NewReader(conn)
		return c
	}
	target := named("listed.test", origin.Listener)
	for name, tt := range map[string]struct {
		certificate tls.Certificate
		header      string
		want        int
	}{
		"granted":                  {teamA, "", 200},
		"not granted":              {teamB, "", 403},
		"nothing":                  {tls.Certificate{}, "", 407},
		"a password instead":       {tls.Certificate{}, basic("a:1"), 200},
		"a wrong password as well": {teamA, basic("a:2"), 407},
		"another scope's password": {teamB, basic("a:1"), 407},
	} {
		for kind, request := range requestKinds {
			require.Equal(t, tt.want, dial(tt.certificate, request(target, tt.header)).reply(t).Status, "%s, %s", name, kind)
		}
	}

	c := dial(teamA, connect(target, "")+"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	require.Equal(t, http.StatusOK, c.reply(t).Status)
	require.Equal(t, "hello", c.reply(t).Body)

	_, err := dial(forged, connect(target, "")).reader.ReadByte()
	require.Error(t, err)
}

func TestBadOptions(t *testing.T) {
	type credentials = []egressproxy.Credential
	for want, opts := range map[string]egressproxy.Options{
		"is empty":         {Credentials: credentials{}},
		"needs a password": {Credentials: credentials{{User: "a"}}},
		"without a colon":  {Credentials: credentials{{User: "a:b", Password: "c"}}},
		"another scope":    {Credentials: credentials{{User: "a", Password: "b", Scope: "x"}, {User: "a", Password: "b", Scope: "y"}}},
		"negative":         {IdleTimeout: -1},
	} {
		_, err := egressproxy.New(newDialer(t, netutil.Policy{}, netutil.Options{}), &opts)
		require.ErrorContains(t, err, want)
	}
}

func TestSetAccessClosesWhatItNoLongerAccepts(t *testing.T) {
	ca, other, target := testcert.NewCA(t), testcert.NewCA(t), named("listed.test", serveTCP(t, echo))
	options := func(clientCA *testcert.CA, scope, rules string) *egressproxy.Options {
		config := ca.ServerConfig(t, "proxy.test")
		config.ClientCAs = clientCA.Pool
		return &egressproxy.Options{TLS: config, Sources: sources(rules), Credentials: []egressproxy.Credential{
			{User: "kept", Password: "1", Scope: "kept"}, {User: scope, Password: "2", Scope: scope},
		}}
	}
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), *options(ca, "removed", "allow all;"))
	open := func(header string, want int, certificates ...tls.Certificate) {
		t.Helper()
		conn := tls.Client(p.send(t, "").TCPConn, &tls.Config{RootCAs: ca.Pool, ServerName: "proxy.test", Certificates: certificates})
		_, err := io.WriteString(conn, connect(target, header))
		require.NoError(t, err)
		require.Equal(t, want, (&rawClient{reader: bufio.NewReader(conn)}).reply(t).Status)
	}
	open(basic("kept:1"), 200)
	open(basic("removed:2"), 200)
	open("", 200, ca.Issue(t, "team-a").TLS)

	for i, step := range []*egressproxy.Options{
		options(ca, "added", "allow all;"), options(other, "added", "allow all;"), options(other, "added", "deny all;"),
	} {
		require.NoError(t, p.SetAccess(step))
		require.Equal(t, 2-i, p.Conns())
		require.Equal(t, []string{"removed", "team-a", "kept"}[i], p.lastEvent().Scope)
		require.Equal(t, egressproxy.ResultRevoked, p.lastEvent().Result)
	}
	require.NoError(t, p.SetAccess(options(other, "added", "allow all;")))
	open(basic("removed:2"), 407)
	open(basic("added:2"), 200)
	open("", 200, other.Issue(t, "team-a").TLS)
	require.ErrorContains(t, p.SetAccess(&egressproxy.Options{}), "TLS on or off")
}

func TestSetAccessCannotOpenTheProxy(t *testing.T) {
	var network netutiltest.Network
	server, err := egressproxy.New(newDialer(t, allow(""), netutil.Options{}), &egressproxy.Options{Sources: sources("allow 10.0.0.0/8; deny all;")})
	require.NoError(t, err)
	require.NoError(t, server.CheckListener(network.Listen("10.0.0.1:3128")))
	require.ErrorIs(t, server.SetAccess(&egressproxy.Options{Sources: sources("allow all;")}), egressproxy.ErrOpenProxy)
}
