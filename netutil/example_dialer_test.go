package netutil_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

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

func ExampleDialer_Via() {
	var network netutiltest.Network // records, and sends nothing
	dialer, err := netutil.NewDialer(netutil.Policy{
		Posture: netutil.PublicOnly(),
		Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse("10.20.0.9:3128")},
	}, &netutil.Options{Connect: network.Connect})
	if err != nil {
		log.Fatal(err)
	}
	for _, namespace := range []string{"team-a", "team-b"} {
		proxyURL := "http://user:password@10.20.0.9:3128" // from the tenant's resource
		via, err := dialer.Scope(namespace).Via(proxyURL, nil)
		if err != nil {
			log.Fatal(err)
		}
		_, err = via.DialContext(context.Background(), "tcp", "8.8.8.8:443")
		fmt.Println(namespace, "refused:", errors.Is(err, netutil.ErrDenied))
	}
	fmt.Println(network.Attempts())
	// Output:
	// team-a refused: false
	// team-b refused: true
	// [10.20.0.9:3128]
}

func ExampleDialer_Explain() {
	var dns netutiltest.Resolver
	dns.Set("hooks.example", "10.96.0.7", "8.8.8.8")
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{Resolver: &dns})
	if err != nil {
		log.Fatal(err)
	}
	decisions, err := dialer.Explain(context.Background(), "tcp", "hooks.example:443")
	for _, d := range decisions {
		fmt.Println(d.Addr, d.Allowed, d.Reason)
	}
	fmt.Println("would connect:", err == nil)
	// Output:
	// 10.96.0.7:443 false class
	// 8.8.8.8:443 true posture
	// would connect: true
}

func ExampleUnredact() {
	var dns netutiltest.Resolver
	dns.Set("db.prod.svc", "10.96.0.7")
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{Resolver: &dns, RedactErrors: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, target := range []string{"db.prod.svc:5432", "missing.prod.svc:5432"} {
		_, err = dialer.Resolve(context.Background(), "tcp", target)
		fmt.Println("event:", err)
	}
	fmt.Println("log:", netutil.Unredact(err))
	// Output:
	// event: The destination is not allowed. Check its spelling, or ask the administrator to permit it.
	// event: The destination is not allowed. Check its spelling, or ask the administrator to permit it.
	// log: dial tcp: lookup missing.prod.svc: no such host
}

func ExampleMarkRejected() {
	server := httptest.NewServer(http.NotFoundHandler()) // stands for a broker
	defer server.Close()
	endpoint := server.Listener.Addr().String()
	errBadPassword := errors.New("bad password")
	logIn := func(net.Conn) error { return errBadPassword }

	dialer, err := netutil.NewDialer(netutil.Policy{Allow: allowlist.MustParse(endpoint)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	conn, err := dialer.DialContext(context.Background(), "tcp", endpoint)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	if err = logIn(conn); errors.Is(err, errBadPassword) {
		err = netutil.MarkRejected(conn, err)
	} else {
		err = netutil.MarkUnreachable(conn, err) // nil stays nil
	}
	fmt.Println(denycode.Describe(err).Reason)
	// Output: HandshakeRejected
}
