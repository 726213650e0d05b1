// Command push sends one message to each URL, through a Dialer that permits only its first argument.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

func main() {
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(os.Args[1])}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, url := range os.Args[2:] {
		reply, err := wsdial.Exchange(context.Background(), dialer, url, []byte("pushed"), &wsdial.Options{Timeout: time.Minute})
		fmt.Println(string(reply) + denycode.Describe(err).Reason)
	}
}
