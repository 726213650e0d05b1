package clients

// Each test here shows a trap that docs/clients.md names: the obvious wiring,
// and what goes wrong with it. Every server is the test's own.

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/prometheus/common/config"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/client-go/rest"
	kubewebsocket "k8s.io/client-go/transport/websocket"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

func TestHTTPTrapAProxyHidesTheTarget(t *testing.T) {
	dialer, listed, unlisted := apps(t, nil)
	byHand := &http.Transport{DialContext: dialer.DialContext, Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: listed.address()})}
	requireBody(t, &http.Client{Transport: byHand}, "http://"+unlisted.address(), "HTTP/1.1") // the proxy has answered
	requireDenied(t, &http.Client{Transport: dialer.Transport(byHand)}, "http://"+unlisted.address())
}

func TestHTTPTrapATLSHookBypassesDialContext(t *testing.T) {
	ca := testcert.NewCA(t)
	dialer, _, unlisted := apps(t, ca)
	byHand := &http.Transport{DialContext: dialer.DialContext, DialTLSContext: guard(t, unlisted.address(), nil).TLSDialFunc(ca.ClientConfig())}
	requireBody(t, &http.Client{Transport: byHand}, "https://"+unlisted.address(), "HTTP/1.1")
	requireDenied(t, &http.Client{Transport: dialer.Transport(byHand)}, "https://"+unlisted.address())
}

func TestHTTPTrapAReusedConnectionSkipsDialContext(t *testing.T) {
	dialer, _, server := apps(t, nil)
	require.NoError(t, dialer.SetScope("owner", allowlist.MustParse(server.address())))
	scope := "owner"
	shared := &http.Transport{MaxConnsPerHost: 1, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		return dialer.Scope(scope).DialContext(ctx, network, address)
	}}
	requireBody(t, &http.Client{Transport: shared}, "http://"+server.address(), "HTTP/1.1")
	scope = "other"
	requireBody(t, &http.Client{Transport: shared}, "http://"+server.address(), "HTTP/1.1")
	requireDenied(t, &http.Client{Transport: dialer.Scope("other").Transport(shared)}, "http://"+server.address())
}

func TestHTTPTrapDialContextTurnsHTTP2Off(t *testing.T) {
	ca := testcert.NewCA(t)
	dialer, listed, _ := apps(t, ca)
	byHand, guarded := &http.Transport{DialContext: dialer.DialContext}, dialer.Transport(nil)
	byHand.TLSClientConfig, guarded.TLSClientConfig = ca.ClientConfig(), ca.ClientConfig()
	requireBody(t, &http.Client{Transport: byHand}, "https://"+listed.address(), "HTTP/1.1")
	requireBody(t, &http.Client{Transport: guarded}, "https://"+listed.address(), "HTTP/2.0")
}

func TestHTTPTrapCodeAssertsTheTransportsType(t *testing.T) {
	ca := testcert.NewCA(t)
	dialer, listed, unlisted := apps(t, ca)
	withCA := func(rt http.RoundTripper) *http.Client {
		transport := rt.(*http.Transport).Clone()
		transport.TLSClientConfig = ca.ClientConfig()
		return &http.Client{Transport: transport}
	}
	require.Panics(t, func() { withCA(dialer.Client(nil).Transport) })

	_, err := get(withCA(dialer.Transport(nil)), "https://"+listed.address())
	require.NoError(t, err)
	requireDenied(t, withCA(dialer.Transport(nil)), "https://"+unlisted.address())
}

func TestPrometheusTrapAnOuterRoundTripperMissesTheTokenURL(t *testing.T) {
	dialer, listed, _ := apps(t, nil)
	issuer := listen(t, "127.0.0.1:0")
	serveHTTP(t, issuer, nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "t0ken", "token_type": "Bearer"}`)
	}))
	client, err := config.NewClientFromConfig(config.HTTPClientConfig{OAuth2: &config.OAuth2{ClientID: "id", ClientSecret: "secret", TokenURL: "http://" + issuer.address()}}, "scrape")
	require.NoError(t, err)
	client.Transport = checkingRoundTripper{dialer, client.Transport}
	requireBody(t, client, "http://"+listed.address(), "HTTP/1.1Bearer t0ken")
	requireDenied(t, client, "http://"+issuer.address())
}

type checkingRoundTripper struct {
	dialer *netutil.Dialer
	next   http.RoundTripper
}

func (c checkingRoundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := c.dialer.CheckURL(req.Context(), req.URL.String()); err != nil {
		return nil, err
	}
	return c.next.RoundTrip(req)
}

func TestGRPCTrapItResolvesFirst(t *testing.T) {
	dns, err := dnstest.Start()
	require.NoError(t, err)
	defer dns.Close()
	dns.Set("denied.test", "127.0.0.1")
	dnsConn, err := dns.Resolver().Dial(t.Context(), "udp", "")
	require.NoError(t, err)
	defer dnsConn.Close()

	server, ln := grpc.NewServer(), listen(t, "127.0.0.1:0")
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	defer server.Stop()
	go func() { _ = server.Serve(ln) }()

	policy := netutil.Policy{Posture: netutil.Posture{Unlisted: netutil.Loopback}, Deny: allowlist.MustParse("denied.test")}
	dialer, err := netutil.NewDialer(policy, &netutil.Options{Resolver: dns.Resolver()})
	require.NoError(t, err)
	check := func(prefix string) error {
		conn, err := grpc.NewClient(prefix+strings.Replace(ln.address(), "127.0.0.1", "denied.test.", 1),
			grpc.WithContextDialer(dialer.DialTCP),
			grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		defer conn.Close()
		_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return err
	}
	require.NoError(t, check("dns://"+dnsConn.RemoteAddr().String()+"/"), "the denied name is reached")
	require.ErrorContains(t, check("passthrough:///"), netutil.ErrDenied.Error())
}

func TestClientGoTrapANilProxyMeansTheEnvironment(t *testing.T) {
	rt, err := rest.TransportFor(&rest.Config{Dial: guard(t, "", nil).DialContext})
	require.NoError(t, err)
	for wrapper, ok := rt.(roundTripperWrapper); ok; wrapper, ok = rt.(roundTripperWrapper) {
		rt = wrapper.WrappedRoundTripper()
	}
	// net/http reads the environment only once in a process, so the test cannot set it and look.
	require.NotNil(t, rt.(*http.Transport).Proxy)
}

type roundTripperWrapper interface{ WrappedRoundTripper() http.RoundTripper }

func TestClientGoTrapExecAndPortForwardIgnoreDial(t *testing.T) {
	dialer, _, unlisted := apps(t, nil)
	rt, holder, err := kubewebsocket.RoundTripperFor(&rest.Config{Host: "http://" + unlisted.address(), Dial: dialer.DialContext})
	require.NoError(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+unlisted.address(), nil)
	require.NoError(t, err)
	_, err = kubewebsocket.Negotiate(rt, holder, req, "v5.channel.k8s.io")
	require.NotErrorIs(t, err, netutil.ErrDenied)
	require.NotZero(t, unlisted.accepted.Load())
}

func TestCoderWebSocketTrapItFollowsRedirects(t *testing.T) {
	_, listed, unlisted := apps(t, nil)
	dialThroughRedirect := func(target string) (*websocket.Conn, error) {
		front := listen(t, "127.0.0.1:0")
		serveHTTP(t, front, nil, http.RedirectHandler("http://"+target, http.StatusFound))
		dialer, url, ctx := guard(t, front.address()+","+listed.address(), nil), "ws://"+front.address(), t.Context()

		client := &http.Client{Transport: dialer.Transport(nil)}
		conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // conn owns the body

		return conn, err
	}

	conn, err := dialThroughRedirect(listed.address())
	require.NoError(t, err)
	defer conn.CloseNow()
	require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte("hello")))
	_, reply, err := conn.Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, "hello", string(reply))

	_, err = dialThroughRedirect(unlisted.address())
	require.ErrorIs(t, err, netutil.ErrDenied)
	unlisted.requireUntouched(t)
}

func TestCoderWebSocketTrapAWrappedBodyBreaksTheUpgrade(t *testing.T) {
	dialer, listed, _ := apps(t, nil)
	client := &http.Client{Transport: bodyLimiter{dialer.Transport(nil)}}
	_, _, err := websocket.Dial(t.Context(), "ws://"+listed.address(), &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	require.ErrorContains(t, err, "io.ReadWriteCloser")
}

type bodyLimiter struct{ next http.RoundTripper }

func (b bodyLimiter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, 0)
	}
	return resp, err
}
