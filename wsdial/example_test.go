package wsdial_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/coder/websocket"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

func ExampleExchange() {
	sidecar := httptest.NewServer(http.HandlerFunc(echo))
	defer sidecar.Close()
	endpoint := sidecar.Listener.Addr().String()

	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(endpoint)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	reply, err := wsdial.Exchange(context.Background(), dialer, "ws://"+endpoint, []byte(`{"cmd":"ping"}`), nil)
	fmt.Println(string(reply), err)
	// Output: {"cmd":"ping"} <nil>
}

func ExampleDial() {
	server := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer server.Close()
	endpoint := server.Listener.Addr().String()

	dialer, err := netutil.NewDialer(netutil.Policy{Allow: allowlist.MustParse(endpoint)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	conn, err := wsdial.Dial(ctx, dialer, "wss://"+endpoint, &wsdial.Options{
		Credentials: func(context.Context) (wsdial.Credentials, error) {
			// An operator reads its Secret here, which happens only for a URL that passes Check.
			return wsdial.Credentials{TLS: server.Client().Transport.(*http.Transport).TLSClientConfig, Token: "t0ken"}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(conn.Close(websocket.StatusNormalClosure, ""))
	// Output: <nil>
}
