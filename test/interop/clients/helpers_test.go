package clients

import (
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

var quiet = log.New(io.Discard, "", 0)

// A countingListener is a listener on loopback that counts its connections.
type countingListener struct {
	net.Listener
	accepted atomic.Int64
}

func listen(t *testing.T, address string) *countingListener {
	ln, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	return &countingListener{Listener: ln}
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

func (l *countingListener) address() string { return l.Addr().String() }

// requireUntouched shows that nobody connected. Connections are accepted in
// order, so once one of our own has been closed by the server, all are counted.
func (l *countingListener) requireUntouched(t *testing.T) {
	t.Helper()
	conn, err := net.Dial("tcp", l.address())
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	_, _ = io.Copy(io.Discard, conn)
	require.EqualValues(t, 1, l.accepted.Load(), "connections, this check's own included")
}

// serveHTTP serves handler on ln, with TLS and HTTP/2 if ca is not nil.
func serveHTTP(t *testing.T, ln net.Listener, ca *testcert.CA, handler http.Handler) {
	server := &http.Server{Handler: handler, ErrorLog: quiet}
	t.Cleanup(func() { server.Close() })
	if ca == nil {
		go func() { _ = server.Serve(ln) }()
		return
	}
	server.TLSConfig = ca.ServerConfig(t, "127.0.0.1", "app.test")
	go func() { _ = server.ServeTLS(ln, "", "") }()
}

// app answers with its protocol and any credentials, and echoes one WebSocket message.
var app = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		_, _ = io.WriteString(w, r.Proto+r.Header.Get("Authorization")+r.Header.Get("Proxy-Authorization"))
		return
	}
	if ws, err := websocket.Accept(w, r, nil); err == nil {
		defer ws.CloseNow()
		if kind, message, err := ws.Read(r.Context()); err == nil {
			_ = ws.Write(r.Context(), kind, message)
		}
	}
})

// apps starts a listed and an unlisted server, and returns a Dialer for the former.
func apps(t *testing.T, ca *testcert.CA) (dialer *netutil.Dialer, listed, unlisted *countingListener) {
	listed, unlisted = listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	serveHTTP(t, listed, ca, app)
	serveHTTP(t, unlisted, ca, app)
	return guard(t, listed.address(), nil), listed, unlisted
}

func guard(t *testing.T, allow string, opts *netutil.Options) *netutil.Dialer {
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(allow)}, opts)
	require.NoError(t, err)
	return dialer
}

// off returns what egressconfig makes in the mode Off. Its policy lists nothing.
func off(t *testing.T) *netutil.Dialer { return guard(t, "", &netutil.Options{Unenforced: true}) }

func get(client *http.Client, url string) (string, error) {
	resp, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func requireBody(t *testing.T, client *http.Client, url, want string) {
	t.Helper()
	body, err := get(client, url)
	require.NoError(t, err)
	require.Equal(t, want, body)
}

func requireDenied(t *testing.T, client *http.Client, url string) {
	t.Helper()
	_, err := get(client, url)
	require.ErrorIs(t, err, netutil.ErrDenied)
}
