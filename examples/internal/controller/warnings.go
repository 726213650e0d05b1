package controller

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/orbit"
)

// maxRingDistance is how many metres a stationary position may be from the
// geostationary ring without a warning. That far off, it drifts some 15 m in a minute.
const maxRingDistance = 500_000

// warn records a warning Event, once for each generation, if the ephemeris that was
// pushed is probably a mistake. Labs use such values on purpose, so they are not refused.
func (r *Reconciler) warn(cfg *v1alpha1.NTNCellConfig, state *resourceState, u update) {
	if state.status.warnedGeneration == cfg.Generation {
		return
	}
	state.status.warnedGeneration = cfg.Generation
	if reason, message := warningFor(u.Ephemeris); reason != "" {
		r.event(cfg, corev1.EventTypeWarning, reason, actionPush, message)
	}
}

func warningFor(ephemeris ocudu.Ephemeris) (reason, message string) {
	if o := ephemeris.Orbital; o != nil && o.Inclination == minInclination {
		return v1alpha1.EventZeroInclination, "The inclination is exactly 0, with which a gNB computes no valid argument of periapsis. It was sent as 0.000006 degrees, which moves the satellite by at most 4 m."
	}
	e := ephemeris.ECEF
	if e == nil {
		return "", ""
	}
	state := orbit.State{Position: orbit.Vector{X: e.X, Y: e.Y, Z: e.Z}, Velocity: orbit.Vector{X: e.VX, Y: e.VY, Z: e.VZ}}
	distance := orbit.DistanceFromGeostationary(state.Position)
	switch stationary := state.Velocity == (orbit.Vector{}); {
	case stationary && distance > maxRingDistance:
		return v1alpha1.EventNotGeostationary, fmt.Sprintf("The position has no velocity, but is %.0f km from the geostationary ring, "+
			"so the gNB will compute that the satellite drifts away. Check the unit of posX, posY and posZ, which is 1.3 m.", distance/1000)
	case orbit.Suborbital(state):
		return v1alpha1.EventSuborbital, "With this velocity the satellite would hit the Earth. Check the unit of velX, velY and velZ, which is 0.06 m/s."
	}
	return "", ""
}
