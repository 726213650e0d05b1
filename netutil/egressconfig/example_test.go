package egressconfig_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"

	"github.com/dialfence/dialfence/netutil/egressconfig"
)

func Example() {
	var config egressconfig.Config
	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	config.BindFlags(flags, "egress")
	_ = flags.Parse([]string{"--egress-allow=hooks.example.com:443", "--egress-scope=team-a=api.team-a.svc:8080"})

	egress, err := config.New(&egressconfig.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() { _ = egress.Start(ctx) }() // with controller-runtime: mgr.Add(egress)

	// A reconciler would call egress.ClientFor(egressconfig.Resource{Scope: namespace}).
	for _, namespace := range []string{"team-a", "team-b"} {
		err := egress.Dialer().Scope(namespace).Check(ctx, "api.team-a.svc:8080")
		fmt.Println(namespace, "may connect:", err == nil)
	}
	// Output:
	// team-a may connect: true
	// team-b may connect: false
}
