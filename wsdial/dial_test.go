package wsdial_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

// gnb starts an echo server, with TLS if config is not nil, and returns the handshakes that it gets.
func (l *lab) gnb(t *testing.T, address string, config *tls.Config) <-chan *http.Request {
	requests := make(chan *http.Request, 100)
	server := &http.Server{TLSConfig: config, ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		echo(w, r)
	})}
	ln := l.net.Listen(address)
	go func() {
		if config != nil {
			_ = server.ServeTLS(ln, "", "")
		} else {
			_ = server.Serve(ln)
		}
	}()
	t.Cleanup(func() { server.Close() })
	return requests
}

func TestDial(t *testing.T) {
	l := newLab(t)
	requests := l.gnb(t, "10.0.0.1:80", nil)
	header := http.Header{"X-Cell": {"a"}}
	ctx, cancel := context.WithCancel(t.Context())
	ws, err := wsdial.Dial(ctx, l.dialer, "ws://GNB.svc./a%2Fb?c=d e", &wsdial.Options{MaxMessage: 4, Header: header, Subprotocols: []string{"ntn"}})
	cancel()
	require.NoError(t, err)
	defer ws.CloseNow()

	req := <-requests
	require.Equal(t, "gnb.svc /a%2Fb?c=d%20e a", req.Host+" "+req.RequestURI+" "+req.Header.Get("X-Cell"))
	require.Len(t, header, 1, "the caller's header is not changed")
	require.Equal(t, "ntn", ws.Subprotocol())

	require.NoError(t, ws.Write(t.Context(), websocket.MessageText, []byte("1234")), "the connection outlives the context")
	_, reply, err := ws.Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, "1234", string(reply))
	require.NoError(t, ws.Write(t.Context(), websocket.MessageText, []byte("123456")))
	_, _, err = ws.Read(t.Context())
	require.ErrorIs(t, err, websocket.ErrMessageTooBig)
}

func TestSetPolicyClosesAWebSocket(t *testing.T) {
	l := newLab(t)
	l.gnb(t, "10.0.0.1:80", nil)
	ws, err := wsdial.Dial(t.Context(), l.dialer, "ws://gnb.svc", nil)
	require.NoError(t, err)
	defer ws.CloseNow()
	require.NoError(t, l.dialer.SetPolicy(netutil.Policy{}))
	require.Error(t, ws.Write(t.Context(), websocket.MessageText, nil))
}

func TestMessageLimit(t *testing.T) {
	l := newLab(t)
	l.gnb(t, "10.0.0.1:80", nil)
	largest := []byte(strings.Repeat("x", 16384))
	_, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", append(largest, 'x'), nil)
	require.Equal(t, "too large", kindOf(err))
	require.Empty(t, l.net.Attempts())

	reply, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", largest, nil)
	require.NoError(t, err)
	require.Equal(t, largest, reply)
	reply, err = wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", make([]byte, 100_000), &wsdial.Options{MaxMessage: -1})
	require.NoError(t, err)
	require.Len(t, reply, 100_000)
}

func TestARefusedURLCausesNoCredentialRead(t *testing.T) {
	l := newLab(t)
	opts := &wsdial.Options{Credentials: func(context.Context) (wsdial.Credentials, error) {
		t.Error("the credentials were read")
		return wsdial.Credentials{}, nil
	}}
	for url, want := range map[string]string{
		"wss://other.svc/?hunter2": "denied", "wss://10.0.0.1": "denied",
		"https://gnb.svc/?hunter2": "invalid", "gnb.svc:8001": "invalid", "wss://u:hunter2@gnb.svc": "invalid", "wss://127.1": "invalid", "": "invalid",
	} {
		_, dialErr := wsdial.Dial(t.Context(), l.dialer, url, opts)
		_, exchangeErr := wsdial.Exchange(t.Context(), l.dialer, url, nil, opts)
		for _, err := range []error{dialErr, exchangeErr} {
			require.Equal(t, want, kindOf(err), url)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
	require.Empty(t, l.dns.Lookups())
}

func TestACredentialFailureCausesNoLookup(t *testing.T) {
	l := newLab(t)
	errNoSecret := errors.New("no such Secret")
	_, err := wsdial.Dial(t.Context(), l.dialer, "wss://gnb.svc", &wsdial.Options{Credentials: func(context.Context) (wsdial.Credentials, error) {
		return wsdial.Credentials{}, errNoSecret
	}})
	require.Equal(t, "credentials", kindOf(err))
	require.ErrorIs(t, err, errNoSecret)

	for url, c := range map[string]wsdial.Credentials{
		"ws://gnb.svc/1":  {Token: "hunter2"},
		"ws://gnb.svc/2":  {TLS: &tls.Config{}},
		"wss://gnb.svc/3": {Token: "hunter2\r\nX: y"},
		"wss://gnb.svc/4": {Token: "\n"},
		"wss://gnb.svc/5": {TLS: &tls.Config{MaxVersion: tls.VersionTLS11}},
	} {
		_, err := wsdial.Dial(t.Context(), l.dialer, url, fixed(c))
		require.Equal(t, "credentials", kindOf(err), url)
		require.NotContains(t, err.Error(), "hunter2")
	}
	require.Empty(t, l.dns.Lookups())
}

func TestAMalformedHeaderCausesNoLookup(t *testing.T) {
	l := newLab(t)
	for cause, opts := range map[string]*wsdial.Options{
		"a name in Header":     {Header: http.Header{"X-Key: hunter2": {""}}},
		`the value of "X-Key"`: {Header: http.Header{"X-Key": {"a", "hunter2\n"}}},
		"Subprotocols[1]":      {Subprotocols: []string{"ntn", "hunter2\r\n"}},
		"Subprotocols[0]":      {Subprotocols: []string{""}},
	} {
		_, dialErr := wsdial.Dial(t.Context(), l.dialer, "ws://gnb.svc", opts)
		_, exchangeErr := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", nil, opts)
		for _, err := range []error{dialErr, exchangeErr} {
			require.Equal(t, "header", kindOf(err), cause)
			require.ErrorContains(t, err, cause)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
	require.Empty(t, l.dns.Lookups())
}

func TestTLS(t *testing.T) {
	l, ca := newLab(t), testcert.NewCA(t)
	mutual := ca.ServerConfig(t, "gnb.svc")
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, ca.Pool
	requests := l.gnb(t, "10.0.0.1:443", mutual)
	old := ca.ServerConfig(t, "gnb.svc")
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	l.gnb(t, "10.0.0.1:1", old)
	l.gnb(t, "10.0.0.1:2", ca.ServerConfig(t, "other.svc"))

	client := ca.ClientConfig()
	client.Certificates, client.NextProtos, client.MinVersion = []tls.Certificate{ca.Issue(t, "operator").TLS}, []string{"h2"}, tls.VersionTLS10
	exchange := func(url string, config *tls.Config) error {
		_, err := wsdial.Exchange(t.Context(), l.dialer, url, nil, fixed(wsdial.Credentials{TLS: config, Token: "hunter2\n"}))
		return err
	}
	require.NoError(t, exchange("wss://gnb.svc.", client))
	req := <-requests
	require.Equal(t, "Bearer hunter2", req.Header.Get("Authorization"))
	require.Equal(t, "gnb.svc gnb.svc", req.Host+" "+req.TLS.ServerName)
	require.Empty(t, client.ServerName, "the caller's configuration is not changed")

	require.Equal(t, "unreachable", kindOf(exchange("wss://gnb.svc", nil)), "an unknown CA")
	require.Equal(t, "unreachable", kindOf(exchange("wss://gnb.svc", ca.ClientConfig())), "no client certificate")
	require.Equal(t, "unreachable", kindOf(exchange("wss://gnb.svc:1", client)), "TLS 1.1")
	require.Equal(t, "unreachable", kindOf(exchange("wss://gnb.svc:2", client)), "another name")
	require.Empty(t, requests)
	client.ServerName = "other.svc"
	require.NoError(t, exchange("wss://gnb.svc:2", client))
}

func TestEveryAddressIsChecked(t *testing.T) {
	l := newLab(t)
	l.gnb(t, "10.0.0.7:80", nil)
	given := func(addr string) *wsdial.Options {
		return &wsdial.Options{Addrs: []netip.AddrPort{netip.MustParseAddrPort(addr)}}
	}
	_, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", nil, given("10.0.0.7:80"))
	require.NoError(t, err)
	_, err = wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", nil, given("127.0.0.1:80"))
	require.Equal(t, "denied", kindOf(err))
	_, err = wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", nil, &wsdial.Options{Addrs: []netip.AddrPort{}})
	require.Equal(t, "denied", kindOf(err))
	require.Empty(t, l.dns.Lookups())

	l.dns.Set("gnb.svc", "169.254.169.254")
	_, err = wsdial.Dial(t.Context(), l.dialer, "ws://gnb.svc", nil)
	require.Equal(t, "denied", kindOf(err))
	l.dns.Set("gnb.svc")
	_, err = wsdial.Dial(t.Context(), l.dialer, "ws://gnb.svc", nil)
	require.Equal(t, "unreachable", kindOf(err))
	require.Equal(t, []string{"10.0.0.7:80"}, l.net.Attempts())
}

func TestEachSchemeTakesItsOwnProxy(t *testing.T) {
	t.Setenv("HTTP_PROXY", "10.9.9.9:1")
	t.Setenv("HTTPS_PROXY", "10.9.9.9:2")
	t.Setenv("NO_PROXY", "other.svc")
	l := newLab(t)
	d, err := netutil.NewDialer(l.dialer.Policy(), &netutil.Options{Resolver: &l.dns, Connect: l.net.Connect, Proxy: &netutil.Proxy{FromEnvironment: true}})
	require.NoError(t, err)
	for _, url := range []string{"ws://gnb.svc", "wss://gnb.svc"} {
		_, err := wsdial.Dial(t.Context(), d, url, nil)
		require.Equal(t, "unreachable", kindOf(err))
	}
	require.Equal(t, []string{"10.9.9.9:1", "10.9.9.9:2"}, l.net.Attempts())
}

func TestHostHeader(t *testing.T) {
	l, ca := newLab(t), testcert.NewCA(t)
	requests := l.gnb(t, "10.0.0.1:443", ca.ServerConfig(t, "gnb.svc"))
	for _, name := range []string{"Host", "host"} {
		opts := fixed(wsdial.Credentials{TLS: ca.ClientConfig(), Token: "new"})
		opts.Header = http.Header{name: {"cell.example:8443"}, "authorization": {"old"}}
		_, err := wsdial.Exchange(t.Context(), l.dialer, "wss://gnb.svc", nil, opts)
		require.NoError(t, err)
		req := <-requests
		require.Equal(t, "cell.example:8443 gnb.svc", req.Host+" "+req.TLS.ServerName)
		require.Equal(t, []string{"Bearer new"}, req.Header["Authorization"])
	}
	for _, hosts := range [][]string{{"a b"}, {"a/b"}, {"a", "b"}} {
		_, err := wsdial.Dial(t.Context(), l.dialer, "ws://gnb.svc", &wsdial.Options{Header: http.Header{"Host": hosts}})
		require.Equal(t, "header", kindOf(err))
	}
}
