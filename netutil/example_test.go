package netutil_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func Example() {
	// A server that stands for something internal.
	internal := httptest.NewServer(http.NotFoundHandler())
	defer internal.Close()
	ctx, endpoint := context.Background(), internal.Listener.Addr().String()

	dialer, err := netutil.NewDialer(netutil.Policy{
		Posture: netutil.AllowlistOnly(), // or PublicOnly(), to fetch from the internet
		Allow:   allowlist.MustParse("*.ran.svc:8001, 10.20.0.0/16"),
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	conn, err := dialer.DialContext(ctx, "tcp", endpoint) // the tenant's "host:port"
	if err != nil {
		fmt.Println("refused:", errors.Is(err, netutil.ErrDenied)) // if so, no connection was made
		return
	}
	defer conn.Close()
	// Output: refused: true
}

func ExampleClassify() {
	for _, s := range []string{"8.8.8.8", "::ffff:10.0.0.1", "64:ff9b::a9fe:a9fe"} {
		fmt.Println(netutil.Classify(netip.MustParseAddr(s)))
	}
	// Output:
	// Public
	// Private
	// Metadata
}

func ExamplePolicy_Decide() {
	p := netutil.Policy{Posture: netutil.PublicOnly(), Allow: allowlist.MustParse("registry.infra.svc")}
	clusterIP := netip.MustParseAddrPort("10.96.0.7:443")
	fmt.Println(p.Decide("registry.infra.svc", clusterIP))
	fmt.Println(p.Decide("evil.example", clusterIP))
	// Output:
	// permitted registry.infra.svc:443 at 10.96.0.7: it matches the allow entry "registry.infra.svc"
	// refused evil.example:443 at 10.96.0.7: the address is Private and not listed on this port
}

func ExamplePolicy_Check() {
	p := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("gnb.ran.svc:8001")}
	fmt.Println(p.Check("gnb.ran.svc:8001"))
	fmt.Println(p.Check("gnb.ran.svc:22"))
	// Output:
	// <nil>
	// destination not allowed: gnb.ran.svc:22: the name is not listed on this port; to permit it, allow "gnb.ran.svc:22"
}

func ExamplePolicy_BindFlags() {
	p := netutil.Policy{Posture: netutil.PublicOnly()}
	fs := flag.NewFlagSet("operator", flag.ExitOnError)
	p.BindFlags(fs, "fetch")
	if err := fs.Parse([]string{"--fetch-allow=registry.infra.svc", "--fetch-unlisted-ports=443"}); err != nil {
		log.Fatal(err)
	}
	doc, _ := json.Marshal(p)
	fmt.Println(string(doc))
	// Output: {"posture":"PublicOnly","allow":["registry.infra.svc"],"unlistedPorts":[443]}
}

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

func ExampleDialer_Scope() {
	dialer, err := netutil.NewDialer(netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse("gnb.team-a.svc")},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, namespace := range []string{"team-a", "team-b"} {
		err := dialer.Scope(namespace).Check(context.Background(), "gnb.team-a.svc:8001")
		fmt.Println(namespace, err == nil)
	}
	// Output:
	// team-a true
	// team-b false
}

func ExampleDialer_SetCandidate() {
	var dns netutiltest.Resolver
	dns.Set("old.example", "8.8.8.8")
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{
		Resolver: &dns,
		Observe: func(_ context.Context, d netutil.Decision) {
			if d.Candidate != nil && d.Candidate.Allowed != d.Allowed {
				fmt.Println("the candidate would have", d.Candidate)
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := dialer.SetCandidate(&netutil.Policy{Posture: netutil.AllowlistOnly()}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(dialer.Resolve(context.Background(), "tcp", "old.example:443"))
	// Output:
	// the candidate would have refused old.example:443 at 8.8.8.8: the name is not listed on this port
	// [8.8.8.8:443] <nil>
}

func ExampleDialer_SetPolicy() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	endpoint := server.Listener.Addr().String()

	dialer, err := netutil.NewDialer(netutil.Policy{Allow: allowlist.MustParse(endpoint)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	conn, err := dialer.DialContext(context.Background(), "tcp", endpoint)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	if err := dialer.SetPolicy(netutil.Policy{Posture: netutil.PublicOnly()}); err != nil {
		log.Fatal(err)
	}
	_, err = conn.Write([]byte("too late"))
	fmt.Println(errors.Is(err, netutil.ErrDenied))
	// Output: true
}

func ExampleDialer_DialAddrs() {
	var dns netutiltest.Resolver
	dns.Set("gnb.ran.svc", "169.254.169.254", "10.20.0.7")
	var network netutiltest.Network // records, and sends nothing
	dialer, err := netutil.NewDialer(
		netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("gnb.ran.svc")},
		&netutil.Options{Resolver: &dns, Connect: network.Connect})
	if err != nil {
		log.Fatal(err)
	}

	// Resolve first when you need the addresses before connecting.
	ctx := context.Background()
	addrs, err := dialer.Resolve(ctx, "tcp", "gnb.ran.svc:8001")
	if err != nil {
		log.Fatal(err)
	}
	if conn, err := dialer.DialAddrs(ctx, "tcp", "gnb.ran.svc", addrs); err == nil {
		conn.Close()
	}
	fmt.Println(len(dns.Lookups()), network.Attempts())
	// Output: 1 [10.20.0.7:8001]
}

func ExampleDialer_TLSDialFunc() {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	endpoint := server.Listener.Addr().String()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())

	dialer, err := netutil.NewDialer(netutil.Policy{Allow: allowlist.MustParse(endpoint)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	dial := dialer.TLSDialFunc(&tls.Config{RootCAs: roots})
	conn, err := dial(context.Background(), "tcp", endpoint)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Printf("%T\n", conn)
	// Output: *tls.Conn
}

func ExampleProxy() {
	var network netutiltest.Network // records, and sends nothing
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{
		Proxy:   &netutil.Proxy{URL: "http://10.0.0.9:3128"},
		Connect: network.Connect,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, target := range []string{"8.8.8.8:443", "10.0.0.9:3128"} {
		_, err := dialer.DialContext(context.Background(), "tcp", target)
		fmt.Println(target, "refused:", errors.Is(err, netutil.ErrDenied))
	}
	fmt.Println(network.Attempts())
	// Output:
	// 8.8.8.8:443 refused: false
	// 10.0.0.9:3128 refused: true
	// [10.0.0.9:3128]
}

func ExampleSafeText() {
	fmt.Println(netutil.SafeText("no such cell\nlevel=ERROR msg=forged", 24))
	// Output: no such cell level=ER...
}
