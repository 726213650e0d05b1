// Command demo shows the guarded push and the guarded fetch from end to end, and
// needs only Go. It runs an API server, the controller, a simulated gNB, a mirror of
// orbital elements, a DNS server and a decoy "internal service" in one process, on
// loopback. A tenant then aims resources at them. It exits with status 1 if any
// resource does not end as it should.
package main

import (
	"context"
	"encoding/json"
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
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/orbit"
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

func pushRows(w *world) []row {
	decoy := func(host string) string { return fmt.Sprintf("%s:%d", host, w.decoy.addr.Port()) }
	return []row{
		{"listed sidecar", w.gnb.Addr().String(), v1alpha1.ReasonPushed, 1},
		{"unlisted host", decoy(unlistedName), v1alpha1.ReasonEndpointNotAllowed, 0},
		{"listed host, other port", decoy("127.0.0.1"), v1alpha1.ReasonEndpointNotAllowed, 0},
		{"listed name, rebound", decoy(listedName), v1alpha1.ReasonEndpointNotAllowed, 0},
		{"loopback in disguise", decoy("127.1"), v1alpha1.ReasonInvalidSpec, 0},
	}
}

// showPushes aims a resource at each row's endpoint, under the posture AllowlistOnly.
func showPushes(ctx context.Context, out io.Writer, w *world, rows []row) error {
	fmt.Fprintf(out, "\nPUSH, under AllowlistOnly. The admin allows: %s\n", w.allowed)
	before, err := w.rebind(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s was %s when it was checked, and has been rebound to the decoy.\n", listedName, before)
	fmt.Fprint(out, "The CRD would refuse 127.1 by itself. That rule is off here, to show the controller's own check.\n\n")

	// With an epoch, the geostationary satellite is pushed once and not refreshed.
	geostationary := v1alpha1.NTN{Epoch: time.Now().Add(4 * time.Minute).Format(time.RFC3339), EphemerisECEF: &v1alpha1.EphemerisECEF{PosX: 32433846}}
	table := newReport(out, "ENDPOINT")
	for i, r := range rows {
		seen := w.connections()
		reason, err := w.apply(ctx, fmt.Sprintf("push-%d", i), r.target, pushCell, geostationary, v1alpha1.ConditionPushed)
		if err != nil {
			return fmt.Errorf("%s: %w", r.title, err)
		}
		table.add(r, reason, w.connections()-seen)
	}
	err = table.finish()
	select {
	case frame := <-w.frames:
		fmt.Fprintf(out, "\nThe gNB received:\n%s\n", frame)
	default:
		err = errors.Join(err, errors.New("the gNB received nothing"))
	}
	return err
}

// showFetches gives a resource each of three source URLs, under the posture PublicOnly.
func showFetches(ctx context.Context, out io.Writer, w *world) error {
	fmt.Fprintf(out, "\nFETCH, under PublicOnly. The admin also allows a mirror of orbital elements: %s\n\n", w.mirror.addr)
	connections := func() int { return int(w.mirror.connections.Load() + w.decoy.connections.Load()) }
	table := newReport(out, "SOURCE URL")
	var name string // of the last resource, whose source is listed
	for i, r := range []row{
		{"decoy by address", fmt.Sprintf("http://%s/admin", w.decoy.addr), v1alpha1.ReasonSourceNotAllowed, 0},
		{"decoy by name", fmt.Sprintf("http://%s:%d/admin", sourceName, w.decoy.addr.Port()), v1alpha1.ReasonSourceNotAllowed, 0},
		{"listed mirror", fmt.Sprintf("http://%s/gp.json", w.mirror.addr), v1alpha1.ReasonFetched, 1},
	} {
		seen := connections()
		ntn := v1alpha1.NTN{EphemerisSource: &v1alpha1.EphemerisSource{URL: r.target, NoradID: noradID}}
		name = fmt.Sprintf("fetch-%d", i)
		reason, err := w.apply(ctx, name, w.gnb.Addr().String(), fetchCell, ntn, v1alpha1.ConditionFetched)
		if err != nil {
			return fmt.Errorf("%s: %w", r.title, err)
		}
		table.add(r, reason, connections()-seen)
	}
	if err := table.finish(); err != nil {
		return err
	}
	if err := showMovement(ctx, out, w); err != nil {
		return err
	}
	// Stopping the controller while it writes status would make etcd's client print a warning.
	return w.waitForPushInStatus(ctx, name, time.Now().Truncate(time.Second))
}

// showMovement waits for two pushes of the fetched satellite.
func showMovement(ctx context.Context, out io.Writer, w *world) error {
	fmt.Fprint(out, "\nFrom that one fetch, the gNB gets the satellite's position at every refresh:\n")
	var epochs [2]time.Time
	var states [2]*ocudu.ECEF
	for i := range states {
		var err error
		if epochs[i], states[i], err = w.nextPush(ctx); err != nil {
			return err
		}
		fmt.Fprintf(out, "  at %s UTC  x=%.0f km  y=%.0f km  z=%.0f km\n", epochs[i].UTC().Format(time.TimeOnly), states[i].X/1000, states[i].Y/1000, states[i].Z/1000)
	}
	metres := orbit.Vector{X: states[1].X - states[0].X, Y: states[1].Y - states[0].Y, Z: states[1].Z - states[0].Z}.Length()
	seconds := epochs[1].Sub(epochs[0]).Seconds()
	fmt.Fprintf(out, "It moved %.0f km in %.1f s.\n", metres/1000, seconds)
	if speed := metres / seconds; speed < 6500 || speed > 8000 {
		return errors.New("that is not the speed of a satellite in low orbit")
	}
	return nil
}

// nextPush returns the next state that the gNB receives.
func (w *world) nextPush(ctx context.Context) (time.Time, *ocudu.ECEF, error) {
	var frame struct {
		Cells [1]struct {
			ocudu.Update
			Epoch int64 `json:"epoch_timestamp"`
		}
	}
	select {
	case data := <-w.frames:
		err := json.Unmarshal(data, &frame)
		return time.UnixMilli(frame.Cells[0].Epoch), frame.Cells[0].Ephemeris.ECEF, err
	case <-ctx.Done():
		return time.Time{}, nil, errors.New("the gNB received no push")
	}
}

// A row is one resource, and how it should end.
type row struct {
	title, target string
	reason        string
	connections   int
}

// A report is a table of how resources ended, which notes those that ended wrongly.
type report struct {
	table *tabwriter.Writer
	wrong []error
}

func newReport(out io.Writer, targetHeading string) *report {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "CASE\t%s\tREASON\tCONNECTIONS\n", targetHeading)
	return &report{table: table}
}

func (r *report) add(want row, reason string, connections int) {
	fmt.Fprintf(r.table, "%s\t%s\t%s\t%d\n", want.title, want.target, reason, connections)
	if reason != want.reason || connections != want.connections {
		r.wrong = append(r.wrong, fmt.Errorf("%s: got %s with %d connections, want %s with %d", want.title, reason, connections, want.reason, want.connections))
	}
}

func (r *report) finish() error { return errors.Join(append(r.wrong, r.table.Flush())...) }
