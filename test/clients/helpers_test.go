package clients

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

// All of these resolve to 127.0.0.1, and no other name resolves.
const (
	listedName   = "listed.test"
	unlistedName = "unlisted.test"
	deniedName   = "denied.test"
)

// dns answers every lookup of the process, also those that a client makes by itself.
var dns *dnstest.Server

func TestMain(m *testing.M) {
	if err := runIsolated(m); err != nil {
		log.Fatal(err)
	}
}

// runIsolated runs the tests without the user's DNS, proxies, credentials and client settings.
func runIsolated(m *testing.M) (err error) {
	if dns, err = dnstest.Start(); err != nil {
		return err
	}
	defer dns.Close()
	for _, name := range []string{listedName, unlistedName, deniedName} {
		dns.Set(name, "127.0.0.1")
	}
	net.DefaultResolver = dns.Resolver()

	home, err := os.MkdirTemp("", "home")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home) //nolint:errcheck // it is a temporary folder
	environment := map[string]string{"HOME": home, "PGPASSFILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true", "GIT_CONFIG_NOSYSTEM": "1"}
	for _, name := range []string{"PATH", "TMPDIR", "CI", "DIALFENCE_REDIS"} {
		environment[name] = os.Getenv(name)
	}
	os.Clearenv()
	for name, value := range environment {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	m.Run()
	return nil
}

// listingDialer permits these "name:port" and nothing else, not even the addresses that they resolve to.
func listingDialer(t *testing.T, allow ...string) *netutil.Dialer {
	return newDialer(t, listingPolicy(allow...), nil)
}

func listingPolicy(allow ...string) netutil.Policy {
	return netutil.Policy{
		Posture: netutil.Posture{Named: netutil.Loopback, ListedNamesOnly: true},
		Allow:   allowlist.MustParse(strings.Join(allow, ",")),
	}
}

// denyingDialer permits all of loopback, except under deniedName.
func denyingDialer(t *testing.T) *netutil.Dialer {
	return newDialer(t, netutil.Policy{Posture: netutil.Posture{Unlisted: netutil.Loopback}, Deny: allowlist.MustParse(deniedName)}, nil)
}

// offDialer is what egressconfig makes in the mode Off. Its policy lists nothing.
func offDialer(t *testing.T) *netutil.Dialer {
	return newDialer(t, listingPolicy(), &netutil.Options{Unenforced: true})
}

// reportingDialer is listingDialer, and sends each refused "host:port" to the channel, up to its capacity.
func reportingDialer(t *testing.T, allow ...string) (*netutil.Dialer, <-chan string) {
	refused := make(chan string, 100)
	return newDialer(t, listingPolicy(allow...), &netutil.Options{Observe: func(_ context.Context, d netutil.Decision) {
		if !d.Allowed && len(refused) < cap(refused) {
			refused <- fmt.Sprint(d.Host, ":", d.Addr.Port())
		}
	}}), refused
}

func newDialer(t *testing.T, policy netutil.Policy, opts *netutil.Options) *netutil.Dialer {
	dialer, err := netutil.NewDialer(policy, opts)
	require.NoError(t, err)
	return dialer
}

// testRecipe checks what every recipe must do: connect reaches the server at
// listed, also in the mode Off, and makes no connection to an unlisted or a denied one.
func testRecipe(t *testing.T, listed string, connect func(dialer *netutil.Dialer, address string) error) {
	t.Helper()
	require.NoError(t, connect(listingDialer(t, listed), listed), "a listed name")
	require.NoError(t, connect(offDialer(t), listed), "the mode Off")

	other := startSink(t)
	require.ErrorIs(t, connect(listingDialer(t, listed), other.as(unlistedName)), netutil.ErrDenied, "an unlisted name")
	require.ErrorIs(t, connect(listingDialer(t, listed), other.as("127.0.0.1")), netutil.ErrDenied, "an unlisted address")
	require.ErrorIs(t, connect(denyingDialer(t), other.as(deniedName)), netutil.ErrDenied, "a denied name")
	require.Zero(t, other.connections(t))
}

// A listener is on loopback, and closes when the test ends.
type listener struct{ net.Listener }

func listen(t *testing.T) listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	return listener{ln}
}

// as returns "host:port" with the listener's port.
func (l listener) as(host string) string { return fmt.Sprint(host, ":", l.port()) }

func (l listener) port() int { return l.Addr().(*net.TCPAddr).Port }

// serve calls handle for each connection in a goroutine of its own, and then closes the connection.
func serve(ln net.Listener, handle func(net.Conn)) {
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// A sink is a server that counts its connections and closes them.
type sink struct {
	listener
	accepted atomic.Int64
}

func startSink(t *testing.T) *sink { return startSinkOn(listen(t).Listener) }

func startSinkOn(ln net.Listener) *sink {
	s := &sink{listener: listener{ln}}
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			s.accepted.Add(1)
			conn.Close()
		}
	}()
	return s
}

// startUnixSink returns a sink and the path of its socket.
func startUnixSink(t *testing.T) (*sink, string) {
	dir, err := os.MkdirTemp("", "") // t.TempDir can be too long for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) }) //nolint:errcheck // it is a temporary folder
	ln, err := net.Listen("unix", dir+"/socket")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	return startSinkOn(ln), ln.Addr().String()
}

// connections returns how many connections have been made since the last call.
// They are accepted in order, so all are counted once a new one has been closed.
func (s *sink) connections(t *testing.T) int {
	t.Helper()
	conn, err := net.Dial(s.Addr().Network(), s.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	_, _ = io.Copy(io.Discard, conn)
	return int(s.accepted.Swap(0)) - 1
}

func serverTLS(t *testing.T, ca *testcert.CA) *tls.Config {
	return ca.ServerConfig(t, listedName, unlistedName, "127.0.0.1")
}

// serveHTTP serves handler, with TLS and HTTP/2 if ca is not nil.
func serveHTTP(t *testing.T, ca *testcert.CA, handler http.Handler) listener {
	ln := listen(t)
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	t.Cleanup(func() { server.Close() })
	if ca == nil {
		go func() { _ = server.Serve(ln) }()
		return ln
	}
	server.TLSConfig = serverTLS(t, ca)
	go func() { _ = server.ServeTLS(ln, "", "") }()
	return ln
}

// respond answers every request with body.
func respond(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

// redirect sends every request to the same path at origin.
func redirect(origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, origin+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}
}

func get(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
