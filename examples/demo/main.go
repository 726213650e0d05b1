// Command demo shows the guarded push and the guarded fetch from end to end, and
// needs only Go. It runs an API server, the controller, a simulated gNB, a mirror of
// orbital elements, a DNS server and a decoy "internal service" in one process, on
// loopback. A tenant then aims resources at them. It exits with status 1 if any
// resource does not end as it should.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, pushRows)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, rows func(*world) []row) error {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()

	fmt.Fprintln(out, "Starting an API server, the controller, a gNB simulator, a mirror, a DNS server and a decoy, all on loopback.")
	w := &world{}
	defer w.stop()
	if err := w.start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "The decoy, an internal service, is at %s. So are %s and %s.\n", w.decoy.addr, unlistedName, sourceName)

	err := errors.Join(showPushes(ctx, out, w, rows(w)), showFetches(ctx, out, w))
	if n := w.decoy.connections.Load(); n > 0 {
		return errors.Join(err, fmt.Errorf("the decoy saw %d connections", n))
	}
	fmt.Fprintln(out, "\nThe decoy saw no connection.")
	return err
}
