package clients

import (
	"crypto/tls"
	"net/http"
	"testing"

	gorilla "github.com/gorilla/websocket"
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

		guarded := dialer.Transport(nil)
		ws := gorilla.Dialer{NetDialContext: guarded.DialContext, Proxy: guarded.Proxy, TLSClientConfig: tlsConfig}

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
