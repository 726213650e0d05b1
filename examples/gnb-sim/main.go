// Command gnb-sim simulates the remote-control server of an OCUDU gNB on
// loopback, and prints each request with its reply.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/netutil"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var opts gnbsim.Options
	flags := flag.NewFlagSet("gnb-sim", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&opts.Address, "listen", "127.0.0.1:8001", "the loopback `ip:port` to listen on; port 0 picks a free one")
	flags.Func("cell", "a cell to serve, as `plmn:nci`; may be repeated (default "+gnbsim.DefaultCell.String()+")", func(s string) error {
		cell, err := parseCell(s)
		opts.Cells = append(opts.Cells, cell)
		return err
	})
	skew := flags.Duration("clock-skew", 0, "how far the gNB's clock is ahead of this machine's; may be negative")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() > 0:
		fmt.Fprintf(stderr, "gnb-sim: unexpected argument %q; see --help\n", flags.Arg(0))
		return 2
	}

	out := log.New(stdout, "", 0)
	opts.Now = func() time.Time { return time.Now().Add(*skew) }
	opts.OnRequest = func(_ context.Context, request, reply []byte) error {
		out.Printf("<- %s\n-> %s", netutil.SafeText(string(request), ocudu.MaxMessage), reply)
		return nil
	}
	server, err := gnbsim.Start(opts)
	if err != nil {
		fmt.Fprintln(stderr, "gnb-sim:", err)
		return 1
	}
	defer server.Close()
	out.Printf("listening on %s", server.Addr())
	<-ctx.Done()
	return 0
}

func parseCell(s string) (ocudu.Cell, error) {
	plmn, digits, _ := strings.Cut(s, ":")
	nci, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return ocudu.Cell{}, fmt.Errorf("write the PLMN and the decimal NCI, such as %s", gnbsim.DefaultCell)
	}
	cell := ocudu.Cell{PLMN: plmn, NCI: nci}
	return cell, cell.Validate()
}
