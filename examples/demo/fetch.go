package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/orbit"
)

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
