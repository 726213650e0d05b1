package proxies

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

// serveProxyProtocol is the manual's recipe.
func serveProxyProtocol(listener net.Listener, loadBalancers string, filter *denycode.Filter, app http.Handler) error {
	policy, err := proxyproto.TrustProxyHeaderFromRanges([]string{loadBalancers})
	if err != nil {
		return err
	}
	server := &http.Server{Handler: filter.Handler(app), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(&proxyproto.Listener{Listener: listener, ConnPolicy: policy})
}

func TestTheManualQuotesTheProxyProtocolRecipe(t *testing.T) {
	source, err := os.ReadFile("proxyprotocol_test.go")
	require.NoError(t, err)
	require.Contains(t, strings.ReplaceAll(string(source), "\n\t", "\n"), recipe(t, "The PROXY protocol"))
}

func TestProxyProtocol(t *testing.T) {
	needLoopbackRange(t)
	const insider, outsider = "127.0.0.2", "127.0.0.3"
	filter, err := denycode.NewFilter(denycode.MustParseRules("deny "+outsider+" code=511; allow all;"), nil)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(permitted) })
	go func() { _ = serveProxyProtocol(listener, loadBalancer, filter, app) }()
	addr := listener.Addr().String()

	for _, version := range []string{"send-proxy", "send-proxy-v2"} {
		haproxy := startHAProxy(t, &application{addr: addr}, map[string]string{"a": "source " + loadBalancer + "\ndefault-server " + version + "\n"})
		require.Equal(t, permitted, get(t, insider, haproxy, "a", "/").status, version)
		require.Equal(t, 511, get(t, outsider, haproxy, "a", "/", "X-Forwarded-For: "+insider).status, version)
	}

	// The recipe's listener, without HAProxy in front.
	exchange := func(from, preamble string) string {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
		conn, err := dialer.DialContext(t.Context(), "tcp", addr)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = io.WriteString(conn, preamble+"GET / HTTP/1.0\r\n\r\n") // the server may have hung up
		response, _ := io.ReadAll(conn)
		return string(response)
	}
	const preamble = "PROXY TCP4 " + insider + " 127.0.0.1 1 2\r\n"
	require.Contains(t, exchange(loadBalancer, preamble), "204 No Content")
	require.NotContains(t, exchange(loadBalancer, ""), "204 No Content")
	require.Empty(t, exchange(outsider, preamble))
}
