// Command demo shows the guarded push from end to end, and needs only Go. It runs
// an API server, the controller, a simulated gNB, a DNS server and a decoy
// "internal service" in one process, on loopback. A tenant then aims resources at
// them. It exits with status 1 if any of them does not end as it should.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

// A row is one resource, and how it should end.
type row struct {
	title, endpoint string
	reason          string
	connections     int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, rows)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func rows(w *world) []row {
	decoy := func(host string) string { return fmt.Sprintf("%s:%d", host, w.decoy.addr.Port()) }
	return []row{
		{"listed sidecar", w.gnb.Addr().String(), v1alpha1.ReasonPushed, 1},
		{"unlisted host", decoy(unlistedName), v1alpha1.ReasonEndpointNotAllowed, 0},
		{"listed host, other port", decoy("127.0.0.1"), v1alpha1.ReasonEndpointNotAllowed, 0},
		{"listed name, rebound", decoy(listedName), v1alpha1.ReasonEndpointNotAllowed, 0},
		{"loopback in disguise", decoy("127.1"), v1alpha1.ReasonInvalidSpec, 0},
	}
}

func run(ctx context.Context, out io.Writer, rows func(*world) []row) error {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()

	fmt.Fprintln(out, "Starting an API server, the controller, a gNB simulator, a DNS server and a decoy, all on loopback.")
	w := &world{}
	defer w.stop()
	if err := w.start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe admin allows: %s\n", w.allowed)
	fmt.Fprintf(out, "The decoy, an internal service, is at %s. So is %s.\n", w.decoy.addr, unlistedName)
	before, err := w.rebind(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s was %s when it was checked, and has been rebound to the decoy.\n", listedName, before)
	fmt.Fprint(out, "The CRD's rule for endpoints, which would refuse 127.1 sooner, is off so that the controller meets it.\n\n")

	var faults []error
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tENDPOINT\tREASON\tCONNECTIONS")
	for i, r := range rows(w) {
		seen := w.connections()
		reason, err := w.apply(ctx, fmt.Sprintf("cell-%d", i), r.endpoint)
		if err != nil {
			return fmt.Errorf("%s: %w", r.title, err)
		}
		seen = w.connections() - seen
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\n", r.title, r.endpoint, reason, seen)
		if reason != r.reason || seen != r.connections {
			faults = append(faults, fmt.Errorf("%s: got %s with %d connections, want %s with %d", r.title, reason, seen, r.reason, r.connections))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}

	if frame := w.frame.Load(); frame != nil {
		fmt.Fprintf(out, "\nThe gNB received:\n%s\n", *frame)
	}
	if n := w.decoy.connections.Load(); n > 0 {
		faults = append(faults, fmt.Errorf("the decoy saw %d connections", n))
	} else {
		fmt.Fprintln(out, "\nThe decoy saw no connection.")
	}
	return errors.Join(faults...)
}
