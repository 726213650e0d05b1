package clients

import (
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
	"time"

	"github.com/armon/go-socks5"
	"github.com/elazarl/goproxy"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
	"github.com/dialfence/dialfence/wsdial"
)

// A proxy is goproxy or go-socks5. It wants the password "secret", forbids port
// 1, and takes every host for 127.0.0.1, so that it dials nothing but the test's servers.
type proxy struct {
	mu    sync.Mutex
	hosts []string
}

// askedFor returns the distinct hosts that the proxy was asked for.
func (p *proxy) askedFor() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(p.hosts)))
}

func (p *proxy) record(host string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts = append(p.hosts, host)
}

func dialLoopback(ctx context.Context, _, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
}

// start returns the proxy's address.
func (p *proxy) start(t *testing.T, scheme string, ca *testcert.CA) string {
	ln := listen(t, "127.0.0.1:0")
	switch scheme {
	case "http":
		serveHTTP(t, ln, nil, p.goproxy())
	case "https":
		serveHTTP(t, ln, ca, p.goproxy())
	default:
		server, err := socks5.New(&socks5.Config{
			Credentials: socks5.StaticCredentials{"user": "secret"},
			Resolver:    p, Rules: p, Dial: dialLoopback, Logger: quiet,
		})
		require.NoError(t, err)
		go func() { _ = server.Serve(ln) }()
	}
	return ln.address()
}

func (p *proxy) goproxy() http.Handler {
	server := goproxy.NewProxyHttpServer()
	server.Tr, server.ConnectDial, server.Logger = &http.Transport{DialContext: dialLoopback}, nil, quiet
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpzZWNyZXQ=":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.URL.Port() == "1":
			w.WriteHeader(http.StatusForbidden)
		default:
			p.record(r.URL.Hostname())
			server.ServeHTTP(w, r)
		}
	})
}

func (*proxy) Resolve(ctx context.Context, _ string) (context.Context, net.IP, error) {
	return ctx, net.IPv4(127, 0, 0, 1), nil
}

func (p *proxy) Allow(ctx context.Context, req *socks5.Request) (context.Context, bool) {
	if req.DestAddr.FQDN != "" {
		p.record(req.DestAddr.FQDN)
	} else {
		p.record(req.DestAddr.IP.String())
	}
	return ctx, req.DestAddr.Port != 1
}

func port(l *countingListener) uint16 { return netip.MustParseAddrPort(l.address()).Port() }

func TestProxies(t *testing.T) {
	modes := map[netutil.ProxyMode]string{netutil.ProxyByAddress: "127.0.0.1", netutil.InsecureProxySendName: "app.test", netutil.InsecureProxyResolves: "app.test"}
	for _, scheme := range []string{"http", "https", "socks5"} {
		for mode, asked := range modes {
			t.Run(fmt.Sprint(scheme, " in mode ", mode), func(t *testing.T) {
				ca := testcert.NewCA(t)
				_, plain, unlisted := apps(t, nil)
				_, secure, _ := apps(t, ca)
				var p proxy
				proxyAddr := p.start(t, scheme, ca)
				var dns netutiltest.Resolver
				dns.Set("app.test", "127.0.0.1")
				at := func(l *countingListener) string { return fmt.Sprint("app.test:", port(l)) }
				through := func(password string) *netutil.Dialer {
					dialer, err := netutil.NewDialer(netutil.Policy{
						Posture:     netutil.AllowlistOnly(),
						Allow:       allowlist.MustParse(at(plain) + "," + at(secure) + ",app.test:1"),
						NamesWithin: new(allowlist.MustParse("127.0.0.1")),
					}, &netutil.Options{
						Resolver: &dns,
						Proxy:    &netutil.Proxy{URL: scheme + "://user:" + password + "@" + proxyAddr, Mode: mode, TLS: ca.ClientConfig()},
					})
					require.NoError(t, err)
					return dialer
				}

				dialer := through("secret")
				client := dialer.Client(&netutil.ClientOptions{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig(), ForceAttemptHTTP2: true}})
				defer client.CloseIdleConnections()
				requireBody(t, client, "http://"+at(plain), "HTTP/1.1") // and not the proxy's password
				requireBody(t, client, "https://"+at(secure), "HTTP/2.0")
				requireRawHTTP(t, dialer, at(plain))
				requireEcho(t, dialer, "ws://"+at(plain), nil)
				requireEcho(t, dialer, "wss://"+at(secure), ca.ClientConfig())
				require.Equal(t, []string{asked}, p.askedFor())
				require.Equal(t, mode == netutil.InsecureProxyResolves, len(dns.Lookups()) == 0)

				requireDenied(t, client, "http://"+at(unlisted))
				requireDenied(t, client, "http://"+proxyAddr)
				unlisted.requireUntouched(t)

				for status, d := range map[int]*netutil.Dialer{http.StatusForbidden: dialer, http.StatusProxyAuthRequired: through("wrong")} {
					var refused *netutil.ProxyError
					_, err := wsdial.Dial(t.Context(), d, "ws://app.test:1", nil)
					require.ErrorAs(t, err, &refused)
					require.Equal(t, status, refused.StatusCode)
				}

				require.NoError(t, dialer.SetPolicy(netutil.Policy{}))
				requireDenied(t, client, "http://"+at(plain))
				requireDenied(t, client, "https://"+at(secure))
			})
		}
	}
}

func TestRebindingThroughAProxyFromTheEnvironment(t *testing.T) {
	_, listed, _ := apps(t, nil)
	var p proxy
	t.Setenv("HTTP_PROXY", "http://user:secret@"+p.start(t, "http", nil))
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	var dns netutiltest.Resolver
	dns.Rebind("app.test", "127.0.0.1", "127.0.0.2")

	opts := &netutil.Options{Proxy: &netutil.Proxy{FromEnvironment: true}}

	opts.Resolver = &dns
	client := guard(t, "app.test,127.0.0.1", opts).Client(nil)
	url := fmt.Sprint("http://app.test:", port(listed))
	requireBody(t, client, url, "HTTP/1.1")
	client.CloseIdleConnections()
	requireDenied(t, client, url)
	require.Equal(t, []string{"127.0.0.1"}, p.askedFor())
}

func requireRawHTTP(t *testing.T, dialer *netutil.Dialer, address string) {
	conn, err := dialer.DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	status := make([]byte, len("HTTP/1.0 200"))
	_, err = io.ReadFull(conn, status)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(string(status), "200"))
}

func requireEcho(t *testing.T, dialer *netutil.Dialer, url string, config *tls.Config) {
	reply, err := wsdial.Exchange(t.Context(), dialer, url, []byte("hello"), &wsdial.Options{
		Timeout:     time.Minute,
		Credentials: func(context.Context) (wsdial.Credentials, error) { return wsdial.Credentials{TLS: config}, nil },
	})
	require.NoError(t, err)
	require.Equal(t, "hello", string(reply))
}
