package netutil_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/dialfence/dialfence/netutil"
)

func clientOf(t *testing.T, transport *http.Transport) *http.Client {
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func TestTransportLeavesNoWayAround(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	errAround := errors.New("went around the guard")
	around := func(context.Context, string, string) (net.Conn, error) { return nil, errAround }
	oldAround := func(string, string) (net.Conn, error) { return nil, errAround }
	base := &http.Transport{
		TLSClientConfig: s.ca.ClientConfig(),
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, errAround },
		DialContext:     around,
		DialTLSContext:  around,
		Dial:            oldAround,
		DialTLS:         oldAround,
	}
	guarded := s.Transport(base)
	for _, c := range []*http.Client{clientOf(t, guarded), clientOf(t, guarded.Clone())} {
		for _, scheme := range []string{"http", "https"} {
			mustGet(t, c, scheme+"://a.test")
			_, err := get(c, scheme+"://b.test")
			require.ErrorIs(t, err, netutil.ErrDenied)
		}
	}
	_, err := get(clientOf(t, base), "https://a.test")
	require.ErrorIs(t, err, errAround, "base is not changed")
}

// bases makes transports that set up HTTP/2 in each of the ways there are, by the protocol that they speak.
func bases(t *testing.T, s *site) map[*http.Transport]string {
	configured := &http.Transport{TLSClientConfig: s.ca.ClientConfig()}
	require.NoError(t, http2.ConfigureTransport(configured))
	var onlyH1, both http.Protocols
	onlyH1.SetHTTP1(true)
	both.SetHTTP1(true)
	both.SetHTTP2(true)
	off := map[string]func(string, *tls.Conn) http.RoundTripper{}
	return map[*http.Transport]string{
		configured: "HTTP/2.0",
		{TLSClientConfig: s.ca.ClientConfig(), ForceAttemptHTTP2: true}:                    "HTTP/2.0",
		{TLSClientConfig: s.ca.ClientConfig(), Protocols: &both}:                           "HTTP/2.0",
		{TLSClientConfig: s.ca.ClientConfig()}:                                             "HTTP/1.1",
		{TLSClientConfig: s.ca.ClientConfig(), Protocols: &onlyH1}:                         "HTTP/1.1",
		{TLSClientConfig: s.ca.ClientConfig(), ForceAttemptHTTP2: true, TLSNextProto: off}: "HTTP/1.1",
	}
}

func TestScopesNeverShareAConnection(t *testing.T) {
	s := newSite(t, policy(t, `posture: AllowlistOnly, allow: b.test, scopes: {a: a.test}`))
	for base, proto := range bases(t, s) {
		before := len(s.net.Attempts())
		a, b := clientOf(t, s.Scope("a").Transport(base)), clientOf(t, s.Scope("b").Transport(base))
		for range 2 {
			require.Equal(t, proto, mustGet(t, a, "https://a.test"))
			_, err := get(b, "https://a.test")
			require.ErrorIs(t, err, netutil.ErrDenied)
			require.NotEqual(t, mustGet(t, a, "https://b.test/peer"), mustGet(t, b, "https://b.test/peer"))
		}
		require.Len(t, s.net.Attempts(), before+3, "each scope reuses its own connections, and only those")
	}
}

// The control for the test above: the usual way to choose a policy does leak.
func TestAScopeFromTheContextWouldLeak(t *testing.T) {
	type scopeKey struct{}
	s := newSite(t, policy(t, `posture: AllowlistOnly, scopes: {a: a.test}`))
	c := clientOf(t, &http.Transport{
		TLSClientConfig:   s.ca.ClientConfig(),
		ForceAttemptHTTP2: true,
		MaxConnsPerHost:   1,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return s.Scope(ctx.Value(scopeKey{}).(string)).DialContext(ctx, network, address)
		},
	})
	for url := range protocols {
		for i, scope := range []string{"b", "a", "b"} {
			req, err := http.NewRequestWithContext(context.WithValue(t.Context(), scopeKey{}, scope), http.MethodHead, url, nil)
			require.NoError(t, err)
			resp, err := c.Do(req)
			require.Equal(t, i > 0, err == nil, "b is refused only until a has connected")
			if err == nil {
				resp.Body.Close()
			}
		}
	}
}

func TestTransportKeepsTheDefaultHTTP2(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	for _, base := range []*http.Transport{nil, {}, http.DefaultTransport.(*http.Transport)} {
		guarded := s.Transport(base)
		guarded.TLSClientConfig = s.ca.ClientConfig()
		require.Equal(t, "HTTP/2.0", mustGet(t, clientOf(t, guarded), "https://a.test"))
	}
}

func TestTLSDialFunc(t *testing.T) {
	s := newSite(t, allowOnly("a.test c.test"))
	s.dns.Set("c.test", "10.0.0.1")
	dial := s.TLSDialFunc(s.ca.ClientConfig())
	conn, err := dial(t.Context(), "tcp", "A.test.:443")
	require.NoError(t, err)
	require.Equal(t, "a.test", conn.(*tls.Conn).ConnectionState().ServerName)
	conn.Close()

	_, err = dial(t.Context(), "tcp", "b.test:443")
	require.ErrorIs(t, err, netutil.ErrDenied)
	var badCertificate *tls.CertificateVerificationError
	_, err = dial(t.Context(), "tcp", "c.test:443")
	require.ErrorAs(t, err, &badCertificate)
	_, err = s.TLSDialFunc(nil)(t.Context(), "tcp", "a.test:443")
	require.ErrorAs(t, err, &badCertificate)
	eventually(t, func() bool { return s.conns.Load() == 0 })
}
