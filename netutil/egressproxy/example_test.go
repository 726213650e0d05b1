package egressproxy_test

import (
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

func ExampleAttach() {
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, nil)
	if err != nil {
		log.Fatal(err)
	}

	cmd := exec.Command("git", "clone", "--recurse-submodules", "https://git.example.com/team-a/charts")
	proxy, err := egressproxy.Attach(cmd, dialer.Scope("team-a"), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer proxy.Close()
	err = cmd.Run()

	fmt.Println(err)
}

func ExampleNew() {
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer target.Close()
	dialer, err := netutil.NewDialer(netutil.Policy{
		Scopes: map[string]allowlist.List{"team-a": allowlist.MustParse(target.Listener.Addr().String())},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}

	proxy, err := egressproxy.New(dialer, &egressproxy.Options{
		Credentials: []egressproxy.Credential{
			{User: "team-a", Password: "secret", Scope: "team-a"},
			{User: "team-b", Password: "secret", Scope: "team-b"},
		},
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer proxy.Close()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = proxy.Serve(ln) }()

	for _, user := range []string{"team-a", "team-b", "stranger"} {
		proxyURL := &url.URL{Scheme: "http", User: url.UserPassword(user, "secret"), Host: ln.Addr().String()}
		client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxyURL)}}
		if resp, err := client.Get(target.URL); err == nil {
			fmt.Println(user, resp.Status)
			resp.Body.Close()
		}
	}
	// Output:
	// team-a 200 OK
	// team-b 403 Forbidden
	// stranger 407 Proxy Authentication Required
}
