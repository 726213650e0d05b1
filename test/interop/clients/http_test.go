package clients

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"testing"

	gorilla "github.com/gorilla/websocket"
	"github.com/prometheus/common/config"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

func TestNewHTTPClient(t *testing.T) {
	dialer, listed, unlisted := apps(t, nil)

	client := dialer.Client(&netutil.ClientOptions{MaxResponseBytes: 1 << 20})

	requireBody(t, client, "http://"+listed.address(), "HTTP/1.1")
	requireDenied(t, client, "http://"+unlisted.address())
	unlisted.requireUntouched(t)
}

func TestExistingHTTPTransport(t *testing.T) {
	for proto, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		ca := testcert.NewCA(t)
		dialer, listed, unlisted := apps(t, ca)
		transport := &http.Transport{TLSClientConfig: ca.ClientConfig(), ForceAttemptHTTP2: http2}

		client := &http.Client{Transport: dialer.Transport(transport)}

		requireBody(t, client, "https://"+listed.address(), proto)
		requireDenied(t, client, "https://"+unlisted.address())
		unlisted.requireUntouched(t)
	}
}

func TestTLSDialHook(t *testing.T) {
	ca := testcert.NewCA(t)
	dialer, listed, unlisted := apps(t, ca)

	dial := dialer.TLSDialFunc(&tls.Config{RootCAs: ca.Pool})

	client := &http.Client{Transport: &http.Transport{DialTLSContext: dial}}
	requireBody(t, client, "https://"+listed.address(), "HTTP/1.1")
	requireDenied(t, client, "https://"+unlisted.address())
	unlisted.requireUntouched(t)
}

func TestGorillaWebSocket(t *testing.T) {
	for scheme, ca := range map[string]*testcert.CA{"ws://": nil, "wss://": testcert.NewCA(t)} {
		dialer, listed, unlisted := apps(t, ca)
		var tlsConfig *tls.Config
		if ca != nil {
			tlsConfig = ca.ClientConfig()
		}

		// Leave Proxy and NetDialTLSContext nil; do not start from DefaultDialer.
		ws := gorilla.Dialer{NetDialContext: dialer.DialContext, TLSClientConfig: tlsConfig}

		conn, _, err := ws.DialContext(t.Context(), scheme+listed.address(), nil) //nolint:bodyclose // conn owns the body
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.WriteMessage(gorilla.TextMessage, []byte("hello")))
		_, reply, err := conn.ReadMessage()
		require.NoError(t, err)
		require.Equal(t, "hello", string(reply))

		_, _, err = ws.DialContext(t.Context(), scheme+unlisted.address(), nil) //nolint:bodyclose // there is no response
		require.ErrorIs(t, err, netutil.ErrDenied)
		unlisted.requireUntouched(t)
	}
}

func TestPrometheusWithOAuth2(t *testing.T) {
	_, listed, unlisted := apps(t, nil)
	issuer := listen(t, "127.0.0.1:0")
	serveHTTP(t, issuer, nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "t0ken", "token_type": "Bearer"}`)
	}))
	dialer := guard(t, listed.address()+","+issuer.address(), nil)
	newClient := func(tokenHost string) *http.Client {
		cfg := config.HTTPClientConfig{OAuth2: &config.OAuth2{ClientID: "id", ClientSecret: "secret", TokenURL: "http://" + tokenHost}}
		// Left in place, this permitted "proxy" would answer for any target.
		cfg.ProxyURL.URL = &url.URL{Scheme: "http", Host: listed.address()}
		cfg.OAuth2.ProxyURL.URL = &url.URL{Scheme: "http", Host: issuer.address()}

		// A tenant's proxy would carry requests around the guard.
		cfg.ProxyConfig = config.ProxyConfig{}
		if cfg.OAuth2 != nil {
			cfg.OAuth2.ProxyConfig = config.ProxyConfig{}
		}
		client, err := config.NewClientFromConfig(cfg, "scrape", config.WithDialContextFunc(dialer.DialContext))

		require.NoError(t, err)
		return client
	}

	requireBody(t, newClient(issuer.address()), "http://"+listed.address(), "HTTP/1.1Bearer t0ken")
	requireDenied(t, newClient(issuer.address()), "http://"+unlisted.address())
	_, err := get(newClient(unlisted.address()), "http://"+listed.address())
	require.ErrorContains(t, err, netutil.ErrDenied.Error(), "the token URL is guarded too")
	unlisted.requireUntouched(t)
}
