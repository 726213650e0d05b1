package netutil_test

import (
	"context"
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

func ExampleSafeText() {
	fmt.Println(netutil.SafeText("no such cell\nlevel=ERROR msg=forged", 24))
	// Output: no such cell level=ER...
}
