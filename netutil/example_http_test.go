package netutil_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func ExampleDialer_Client() {
	internal := httptest.NewServer(http.NotFoundHandler())
	defer internal.Close()

	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, nil)
	if err != nil {
		log.Fatal(err)
	}
	client := dialer.Client(&netutil.ClientOptions{MaxResponseBytes: 1 << 20})
	resp, err := client.Get(internal.URL)
	if err == nil {
		resp.Body.Close()
	}
	if denied, ok := errors.AsType[*netutil.DeniedError](err); ok {
		fmt.Println("refused:", denied.Decision.Class)
	}
	// Output: refused: Loopback
}

func ExampleDialer_Transport() {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	client := server.Client() // a client that exists, with its own TLS settings

	dialer, err := netutil.NewDialer(netutil.Policy{Allow: allowlist.MustParse(server.Listener.Addr().String())}, nil)
	if err != nil {
		log.Fatal(err)
	}
	client.Transport = dialer.Transport(client.Transport.(*http.Transport))
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 404 Not Found
}

func ExampleClientOptions() {
	var network netutiltest.Network // records, and sends nothing
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{Resolver: new(netutiltest.Resolver), Connect: network.Connect})
	if err != nil {
		log.Fatal(err)
	}
	urls, err := allowlist.ParseURLs("https://github.com/my-org/")
	if err != nil {
		log.Fatal(err)
	}
	client := dialer.Client(&netutil.ClientOptions{HTTPSOnly: true, URLs: &urls})

	resp, err := client.Get("https://github.com/my-org-evil/repo")
	if err == nil {
		resp.Body.Close()
	}
	fmt.Println(errors.Is(err, netutil.ErrDenied), network.Attempts())
	// Output: true []
}
