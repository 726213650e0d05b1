package allowlist_test

import (
	"flag"
	"fmt"
	"log"
	"net/netip"

	"github.com/dialfence/dialfence/allowlist"
)

func ExampleParse() {
	list, err := allowlist.Parse(`
		*.ran.svc:8001   # every gNB
		10.20.0.0/16`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(list.MatchHost("gnb.ran.svc", 8001))
	fmt.Println(list.MatchHost("gnb.ran.svc", 22))
	fmt.Println(list.MatchAddr(netip.MustParseAddrPort("10.20.3.4:22")))
	// Output:
	// true
	// false
	// true
}

func ExampleParse_errors() {
	_, err := allowlist.Parse("https://gnb.ran.svc/\n10.0.0.1/8")
	fmt.Println(err)
	// Output:
	// allowlist: line 1: "https://gnb.ran.svc/": an entry is not a URL; write gnb.ran.svc:443
	// allowlist: line 2: "10.0.0.1/8": host bits are set; write 10.0.0.0/8 for the network or 10.0.0.1 for the one address
}

func ExampleList_Set() {
	var hosts allowlist.List
	fs := flag.NewFlagSet("operator", flag.ExitOnError)
	fs.Var(&hosts, "allow", "hosts to push to")
	if err := fs.Parse([]string{"--allow=127.0.0.1:8001", "--allow=GNB.ran.svc"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(hosts)
	// Output: gnb.ran.svc,127.0.0.1:8001
}

func ExampleFromAddrPorts() {
	endpoints, err := allowlist.FromAddrPorts(netip.MustParseAddrPort("10.244.1.7:8001"), netip.MustParseAddrPort("[fd00::7]:8001"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(endpoints)
	// Output: 10.244.1.7:8001,[fd00::7]:8001
}
