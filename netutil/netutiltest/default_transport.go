package netutiltest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"testing"
)

var errDefaultTransport = errors.New("netutiltest: this test forbids http.DefaultTransport")

// ForbidDefaultTransport fails the test if anything sends a request through
// http.DefaultTransport before the test ends. That includes http.Get, an
// http.Client without a Transport, and a clone that is made during the test and
// keeps the default dialer. The request fails without a lookup or a connection.
//
// It changes a global variable, so like t.Setenv it panics in a parallel test.
func ForbidDefaultTransport(tb testing.TB) {
	tb.Helper()
	tb.Setenv("NETUTILTEST_FORBID_DEFAULT_TRANSPORT", "1") // for its check against t.Parallel

	// The transport is changed in place, because packages copy the pointer when
	// they are initialized, and assert that it is an *http.Transport.
	original := http.DefaultTransport
	transport, ok := original.(*http.Transport)
	if !ok {
		transport = &http.Transport{}
	}
	proxy, dial := transport.Proxy, transport.DialContext

	var mu sync.Mutex
	var addresses []string
	transport.Proxy = nil
	transport.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
		mu.Lock()
		defer mu.Unlock()
		addresses = append(addresses, address)
		return nil, errDefaultTransport
	}
	transport.CloseIdleConnections() // a pooled connection needs no dial
	http.DefaultTransport = transport

	tb.Cleanup(func() {
		tb.Helper()
		mu.Lock()
		defer mu.Unlock()
		transport.Proxy, transport.DialContext = proxy, dial
		http.DefaultTransport = original
		if len(addresses) > 0 {
			tb.Errorf("http.DefaultTransport, which no policy guards, was used for %q; give that code a client from Dialer.Client", addresses)
		}
	})
}
