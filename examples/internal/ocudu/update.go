// Package ocudu writes the ntn_config_update command of the OCUDU gNB and reads
// its replies. It does no I/O.
package ocudu

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"
)

const (
	// Command is the one command that this package writes.
	Command = "ntn_config_update"
	// QueueSize is how many updates a cell holds until their epochs pass.
	QueueSize = 7
	// MaxMessage is the size of the largest request that the gNB reads.
	MaxMessage = 16384
	// MaxNCI is the largest NR cell identity.
	MaxNCI = 1<<36 - 1
)

var plmnPattern = regexp.MustCompile(`^[0-9]{5,6}$`)

// ValidityDurations returns the validity durations, in seconds, that a gNB can
// encode. It accepts others too, and may then stop.
func ValidityDurations() []int64 {
	return []int64{5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 120, 180, 240, 900}
}

// A Cell is an NR cell global identity.
type Cell struct {
	PLMN string `json:"plmn"`
	NCI  int64  `json:"nci"`
}

// String returns "plmn:nci".
func (c Cell) String() string { return fmt.Sprintf("%s:%d", c.PLMN, c.NCI) }

// Validate reports an identity that no cell can have.
func (c Cell) Validate() error {
	if !plmnPattern.MatchString(c.PLMN) {
		return errors.New("plmn must be 5 or 6 digits")
	}
	if c.NCI < 0 || c.NCI > MaxNCI {
		return errors.New("nci must be at least 0 and below 2^36")
	}
	return nil
}

// An Update is a cell's new configuration, without the epoch.
type Update struct {
	Cell
	ValidityDuration int64     `json:"ntn_ul_sync_validity_duration"`
	Ephemeris        Ephemeris `json:"ephemeris_info"`
}

// An Ephemeris has exactly one of its two forms.
type Ephemeris struct {
	ECEF    *ECEF    `json:"ecef,omitempty"`
	Orbital *Orbital `json:"orbital,omitempty"`
}

// ECEF is an Earth-fixed position in metres, and a velocity relative to the Earth
// in metres per second.
type ECEF struct {
	X  float64 `json:"position_x"`
	Y  float64 `json:"position_y"`
	Z  float64 `json:"position_z"`
	VX float64 `json:"velocity_vx"`
	VY float64 `json:"velocity_vy"`
	VZ float64 `json:"velocity_vz"`
}

// Orbital is a set of osculating Keplerian elements, in metres and radians. Longitude
// is that of the ascending node, measured from Greenwich at the epoch.
type Orbital struct {
	SemiMajorAxis float64 `json:"semi_major_axis"`
	Eccentricity  float64 `json:"eccentricity"`
	Periapsis     float64 `json:"periapsis"`
	Longitude     float64 `json:"longitude"`
	Inclination   float64 `json:"inclination"`
	MeanAnomaly   float64 `json:"mean_anomaly"`
}

// Frame returns the request that applies u at epoch. The gNB checks almost
// nothing and a bad value can stop it, so an update that fails Validate is an error.
func (u Update) Frame(epoch time.Time) ([]byte, error) {
	if err := u.Validate(); err != nil {
		return nil, err
	}
	type cell struct {
		Update
		Epoch int64 `json:"epoch_timestamp"` // a number: the gNB misreads RFC 3339
	}
	return json.Marshal(struct {
		Cmd   string `json:"cmd"`
		Cells []cell `json:"cells"`
	}{Command, []cell{{u, epoch.UnixMilli()}}})
}

// Validate reports each value outside the range that the gNB enforces at boot.
func (u Update) Validate() error {
	errs := []error{u.Cell.Validate()}
	within := func(key string, value, low, high float64) {
		if inside := value >= low && value <= high; !inside { // NaN is not inside
			errs = append(errs, fmt.Errorf("%s must be from %v to %v", key, low, high))
		}
	}
	if !slices.Contains(ValidityDurations(), u.ValidityDuration) {
		errs = append(errs, fmt.Errorf("ntn_ul_sync_validity_duration must be one of %v", ValidityDurations()))
	}
	switch e, o := u.Ephemeris.ECEF, u.Ephemeris.Orbital; {
	case (e == nil) == (o == nil):
		errs = append(errs, errors.New("ephemeris_info must have exactly one form"))
	case e != nil:
		for _, position := range []float64{e.X, e.Y, e.Z} {
			within("position", position, -43620761.6, 43620759.3)
		}
		for _, velocity := range []float64{e.VX, e.VY, e.VZ} {
			within("velocity", velocity, -7864.32, 7864.26)
		}
		if e.X == 0 && e.Y == 0 && e.Z == 0 {
			errs = append(errs, errors.New("position must not be the centre of the Earth"))
		}
	default:
		const maxAngle = 6.28407400155
		within("semi_major_axis", o.SemiMajorAxis, 6500000, 42998632.07)
		within("eccentricity", o.Eccentricity, 0, 0.01500510825)
		within("periapsis", o.Periapsis, 0, maxAngle)
		within("longitude", o.Longitude, 0, maxAngle)
		within("mean_anomaly", o.MeanAnomaly, 0, maxAngle)
		within("inclination", o.Inclination, -math.Pi/2, math.Pi)
	}
	return errors.Join(errs...)
}
