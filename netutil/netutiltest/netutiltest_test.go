package netutiltest_test

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestConnectionsImplementNetConn(t *testing.T) {
	nettest.TestConn(t, func() (client, server net.Conn, stop func(), err error) {
		var network netutiltest.Network
		ln := network.Listen("10.0.0.1:80")
		defer ln.Close()
		accepted := make(chan net.Conn, 1)
		go func() {
			conn, _ := ln.Accept()
			accepted <- conn
		}()
		if client, err = network.Connect(t.Context(), "tcp", "10.0.0.1:80"); err != nil {
			return nil, nil, nil, err
		}
		server = <-accepted
		return client, server, func() { client.Close(); server.Close() }, nil
	})
}

func TestNetwork(t *testing.T) {
	var network netutiltest.Network
	ln := network.Listen("[fd00::1]:80")
	require.Panics(t, func() { network.Listen("[fd00::1]:80") })
	require.NoError(t, ln.Close())
	_, err := ln.Accept()
	require.ErrorIs(t, err, net.ErrClosed)

	_, err = network.Connect(t.Context(), "tcp", "[fd00::1]:80")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	_, err = network.Connect(t.Context(), "tcp", "gnb.svc:80")
	require.ErrorContains(t, err, "not ip:port")
	require.Equal(t, []string{"[fd00::1]:80", "gnb.svc:80"}, network.Attempts())
}

func TestResolver(t *testing.T) {
	var dns netutiltest.Resolver
	lookup := func(network, name string) string {
		addrs, err := dns.LookupNetIP(t.Context(), network, name)
		return fmt.Sprint(addrs, err)
	}
	dns.Set("Both.svc.", "10.0.0.1", "fd00::1")
	dns.Rebind("flip.svc", "8.8.8.8", "10.0.0.1")
	dns.Fail("broken.svc", errors.New("timeout"))
	var unicode netutiltest.Resolver
	unicode.Set("Bücher.example", "10.0.0.1")
	_, err := unicode.LookupNetIP(t.Context(), "ip", "xn--bcher-kva.example")
	require.NoError(t, err, "the Dialer asks for this form")

	require.Equal(t, "[10.0.0.1 fd00::1] <nil>", lookup("ip", "both.svc"))
	require.Equal(t, "[fd00::1] <nil>", lookup("ip6", "BOTH.svc."))
	for _, want := range []string{"[8.8.8.8] <nil>", "[10.0.0.1] <nil>", "[10.0.0.1] <nil>"} {
		require.Equal(t, want, lookup("ip4", "flip.svc"))
	}
	require.Equal(t, "[] timeout", lookup("ip", "broken.svc"))
	require.Equal(t, "[] lookup other.svc: no such host", lookup("ip", "other.svc"))
	require.Equal(t, []string{"both.svc", "BOTH.svc."}, dns.Lookups()[:2])
}

func Example() {
	var dns netutiltest.Resolver
	dns.Rebind("charts.example", "8.8.8.8", "169.254.169.254")

	var network netutiltest.Network
	server := &http.Server{Handler: http.NotFoundHandler()}
	server.SetKeepAlivesEnabled(false)
	defer server.Close()
	ln := network.Listen("8.8.8.8:80")
	go func() { _ = server.Serve(ln) }()

	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{Resolver: &dns, Connect: network.Connect})
	if err != nil {
		log.Fatal(err)
	}
	// The code under test goes here.
	for client, i := dialer.Client(nil), 0; i < 2; i++ {
		if resp, err := client.Get("http://charts.example/index.yaml"); err == nil {
			resp.Body.Close()
		}
	}

	fmt.Println(len(dns.Lookups()), "lookups; connected to", network.Attempts())
	// Output: 2 lookups; connected to [8.8.8.8:80]
}
