package controller

import (
	"errors"
	"math"
	"time"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// work is a valid spec in the gNB's units.
type work struct {
	ocudu.Update
	epoch time.Time // zero only if the spec has none
}

// stamped reports whether the controller chooses the epoch, which it does only for a stationary satellite.
func (w work) stamped() bool { return w.epoch.IsZero() }

// readSpec validates and converts a spec. Its error is about the tenant's own text, and may be shown.
func readSpec(cfg *v1alpha1.NTNCellConfig) (work, error) {
	if cfg.Spec.Undecodable != "" {
		return work{}, errors.New(cfg.Spec.Undecodable)
	}
	if errs := v1alpha1.Rules.Check(cfg); len(errs) > 0 {
		return work{}, errs.ToAggregate()
	}
	ntn := &cfg.Spec.NTN
	w := work{Update: ocudu.Update{
		Cell:             ocudu.Cell{PLMN: cfg.Spec.CellID.PLMN, NCI: cfg.Spec.CellID.NCI},
		ValidityDuration: ntn.ULSyncValidityDur,
	}}
	// Each value is rounded once, by the division. Multiplying by 1.3 or 0.06
	// rounds twice, and can carry the end of a range just outside the safe one.
	if e := ntn.EphemerisECEF; e != nil {
		position := func(steps int64) float64 { return float64(steps) * 13 / 10 }
		velocity := func(steps int64) float64 { return float64(steps) * 6 / 100 }
		w.Ephemeris.ECEF = &ocudu.ECEF{
			X: position(e.PosX), Y: position(e.PosY), Z: position(e.PosZ),
			VX: velocity(e.VelX), VY: velocity(e.VelY), VZ: velocity(e.VelZ),
		}
	}
	if o := ntn.EphemerisOrbital; o != nil {
		radians := func(steps int64) float64 { return float64(steps) / 1800000 * math.Pi }
		w.Ephemeris.Orbital = &ocudu.Orbital{
			SemiMajorAxis: float64(o.SemiMajorAxis),
			Eccentricity:  float64(o.Eccentricity) / 1e6,
			Periapsis:     radians(o.ArgOfPeriapsis),
			Longitude:     radians(o.RightAscension),
			Inclination:   radians(o.Inclination),
			MeanAnomaly:   radians(o.MeanAnomaly),
		}
	}
	if ntn.Epoch != "" {
		var err error
		if w.epoch, err = ntn.EpochTime(); err != nil {
			return work{}, err
		}
		if w.epoch.IsZero() { // 0001-01-01 is an epoch long past, not a missing one
			w.epoch = time.Unix(0, 0)
		}
	}
	return w, w.Validate()
}

// inTime shortens the wait for the next attempt so that one falls in the last
// call before the epoch, and the resource is looked at when the epoch has passed.
// It uses only what the tenant wrote, so equal waits stay equal.
func (w work) inTime(wait time.Duration, now time.Time) time.Duration {
	if w.stamped() || wait == 0 {
		return wait
	}
	left := w.epoch.Sub(now)
	if left > cellqueue.LastCall {
		left -= cellqueue.LastCall
	}
	return max(time.Millisecond, min(wait, left))
}
