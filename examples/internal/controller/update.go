package controller

import (
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/orbit"
)

// An update is a valid spec, converted to the gNB's units and reference frame.
type update struct {
	ocudu.Update
	epoch time.Time // zero only if the spec has none

	// With a source, the ephemeris is computed from the elements for each push.
	source   *v1alpha1.EphemerisSource
	elements *omm.Elements
}

// periodic reports whether u has no epoch of its own. The controller then chooses
// one for each push, and repeats the push at every refresh.
func (u update) periodic() bool { return u.epoch.IsZero() }

// frame returns the message that applies u at epoch.
func (u update) frame(epoch time.Time) ([]byte, error) {
	if time.Until(epoch) < minLead {
		// This becomes a generic failure: EphemerisStale would reveal that DNS succeeded.
		return nil, errors.New("the epoch passed while the push was prepared")
	}
	if u.elements != nil {
		state, err := u.elements.StateAt(epoch)
		if err != nil {
			return nil, err
		}
		p, v := state.Position, state.Velocity
		u.Ephemeris.ECEF = &ocudu.ECEF{X: p.X, Y: p.Y, Z: p.Z, VX: v.X, VY: v.Y, VZ: v.Z}
	}
	return u.Frame(epoch)
}

// readSpec validates and converts a spec. Its error is about the tenant's own
// input, so the tenant may see it.
func readSpec(cfg *v1alpha1.NTNCellConfig) (update, error) {
	if cfg.Spec.Undecodable != "" {
		return update{}, errors.New(cfg.Spec.Undecodable)
	}
	if errs := v1alpha1.Rules.Check(cfg); len(errs) > 0 {
		return update{}, errs.ToAggregate()
	}
	ntn := &cfg.Spec.NTN
	u := update{Update: ocudu.Update{
		Cell:             ocudu.Cell{PLMN: cfg.Spec.CellID.PLMN, NCI: cfg.Spec.CellID.NCI},
		ValidityDuration: ntn.ULSyncValidityDur,
	}}
	if u.source = ntn.EphemerisSource; u.source != nil {
		return u, nil
	}
	if ntn.Epoch != "" {
		var err error
		if u.epoch, err = ntn.EpochTime(); err != nil {
			return update{}, err
		}
		if u.epoch.IsZero() { // 0001-01-01 is an epoch long past, not a missing one
			u.epoch = time.Unix(0, 0)
		}
	}
	if ntn.EphemerisECEF != nil {
		u.Ephemeris.ECEF = convertECEF(ntn.EphemerisECEF)
	} else {
		u.Ephemeris.Orbital = convertOrbital(ntn.EphemerisOrbital, u.epoch)
	}
	return u, u.Validate()
}

func convertECEF(e *v1alpha1.EphemerisECEF) *ocudu.ECEF {
	// Each value is rounded once, by the division. Multiplying by 1.3 or 0.06
	// rounds twice, and can push the end of a range just outside what the gNB takes.
	position := func(steps int64) float64 { return float64(steps) * 13 / 10 }
	velocity := func(steps int64) float64 { return float64(steps) * 6 / 100 }
	return &ocudu.ECEF{
		X: position(e.PosX), Y: position(e.PosY), Z: position(e.PosZ),
		VX: velocity(e.VelX), VY: velocity(e.VelY), VZ: velocity(e.VelZ),
	}
}

// minInclination, in radians, moves a geostationary satellite by at most 4 m. With exactly 0,
// a gNB that broadcasts orbital elements computes NaN for the periapsis.
const minInclination = 1e-7

func convertOrbital(o *v1alpha1.EphemerisOrbital, epoch time.Time) *ocudu.Orbital {
	radians := func(steps int64) float64 { return float64(steps) / 1800000 * math.Pi }
	node := radians(o.RightAscension)
	if o.Frame != v1alpha1.FrameEarthFixed {
		node = orbit.Longitude(node, epoch) // the gNB measures it from Greenwich at the epoch
	}
	return &ocudu.Orbital{
		SemiMajorAxis: float64(o.SemiMajorAxis),
		Eccentricity:  float64(o.Eccentricity) / 1e6,
		Periapsis:     radians(o.ArgOfPeriapsis),
		Longitude:     node,
		Inclination:   max(radians(o.Inclination), minInclination),
		MeanAnomaly:   radians(o.MeanAnomaly),
	}
}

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
