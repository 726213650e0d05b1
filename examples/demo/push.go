package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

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
