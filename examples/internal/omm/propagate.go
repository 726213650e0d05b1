package omm

import (
	"errors"
	"math"
	"time"

	"github.com/akhenakh/sgp4"

	"github.com/dialfence/dialfence/examples/internal/orbit"
)

const (
	// MaxAge is how long after their epoch elements are used. Their error grows by kilometres each day.
	MaxAge = 7 * 24 * time.Hour
	// maxLead is how long before their epoch they are used. Ordinary feeds can be an orbit or
	// so ahead. A set that is further ahead is a prediction for another time.
	maxLead = 6 * time.Hour
)

// The errors of StateAt.
var (
	ErrDeepSpace = errors.New("the period is 225 minutes or more, which needs the deep-space model")
	ErrDecayed   = errors.New("the object has decayed")
	ErrTooOld    = errors.New("the elements are too old")
	ErrInFuture  = errors.New("the epoch of the elements is too far in the future")
)

// The constants of WGS 72, with which SGP4 is defined.
const (
	earthRadius = 6378135.0          // metres
	ke          = 0.0743669161331734 // √(GM), in Earth radii and minutes
	j2          = 0.001082616
)

// decaySamples is at how many times between the epoch and the requested time StateAt looks for decay.
const decaySamples = 64

// StateAt returns the object's Earth-fixed state at t.
func (e Elements) StateAt(t time.Time) (orbit.State, error) {
	elapsed := t.Sub(e.Epoch)
	switch {
	case e.deepSpace():
		return orbit.State{}, ErrDeepSpace
	case elapsed < -maxLead:
		return orbit.State{}, ErrInFuture
	case elapsed > MaxAge:
		return orbit.State{}, ErrTooOld
	}
	// SGP4 reports decay only at instants when the object is underground. Later its
	// formulas can bring the object back up, so the time in between is sampled too.
	var state orbit.State
	for i := 1; i <= decaySamples; i++ {
		var err error
		if state, err = e.teme(elapsed.Minutes() * float64(i) / decaySamples); err != nil {
			return orbit.State{}, err
		}
	}
	return orbit.EarthFixed(state, t), nil
}

// teme runs SGP4 for a number of minutes after the epoch. The library's own times
// are not used, because it truncates them to whole minutes.
func (e Elements) teme(minutes float64) (orbit.State, error) {
	tle := sgp4.TLE{
		MeanMotion: e.MeanMotion, Eccentricity: e.Eccentricity, Bstar: e.BStar,
		Inclination: e.Inclination, RightAscension: e.RightAscension, ArgOfPerigee: e.ArgOfPericenter, MeanAnomaly: e.MeanAnomaly,
	}
	result, err := tle.FindPosition(minutes)
	metres := func(v sgp4.Vector) orbit.Vector { return orbit.Vector{X: v.X * 1000, Y: v.Y * 1000, Z: v.Z * 1000} }
	state := orbit.State{Position: metres(result.Position), Velocity: metres(result.Velocity)}

	// Each of the library's errors means that drag has ended the orbit. So does a
	// result far above the apogee, or NaN: the drag terms have diverged.
	apogee := earthRadius * e.semiMajorAxis() * (1 + e.Eccentricity)
	if plausible := state.Position.Length() < 1.1*apogee; err != nil || !plausible {
		return orbit.State{}, ErrDecayed
	}
	return state, nil
}

// semiMajorAxis is approximate, and in Earth radii.
func (e Elements) semiMajorAxis() float64 {
	return math.Pow(ke/(e.MeanMotion*2*math.Pi/1440), 2.0/3)
}

// deepSpace reports whether the elements need SDP4. The library lacks it, and would
// silently be kilometres off. As in the model's definition, the period is first
// corrected for the Earth's flattening.
func (e Elements) deepSpace() bool {
	cos, a := math.Cos(e.Inclination*math.Pi/180), e.semiMajorAxis()
	correction := 0.75 * j2 * (3*cos*cos - 1) / (a * a * math.Pow(1-e.Eccentricity*e.Eccentricity, 1.5))
	period := 1440 / e.MeanMotion
	return max(period, period*(1+correction)) >= 225
}
