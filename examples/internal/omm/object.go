package omm

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxID is the largest catalogue number that OMM can hold.
const MaxID = 999_999_999

// An object has the keys of OMM that matter here. A json.Number also accepts a
// number in quotes, which is how Space-Track writes them.
type object struct {
	ID              json.Number `json:"NORAD_CAT_ID"`
	Epoch           string      `json:"EPOCH"`
	MeanMotion      json.Number `json:"MEAN_MOTION"`
	Eccentricity    json.Number `json:"ECCENTRICITY"`
	BStar           json.Number `json:"BSTAR"`
	Inclination     json.Number `json:"INCLINATION"`
	RightAscension  json.Number `json:"RA_OF_ASC_NODE"`
	ArgOfPericenter json.Number `json:"ARG_OF_PERICENTER"`
	MeanAnomaly     json.Number `json:"MEAN_ANOMALY"`

	// CelesTrak leaves these out, or gives the value that SGP4 needs.
	EphemerisType json.Number `json:"EPHEMERIS_TYPE"`
	Theory        string      `json:"MEAN_ELEMENT_THEORY"`
	Frame         string      `json:"REF_FRAME"`
	TimeSystem    string      `json:"TIME_SYSTEM"`
}

func parseObject(data []byte) (Elements, error) {
	var o object
	if err := json.Unmarshal(data, &o); err != nil {
		return Elements{}, err
	}
	var errs []error
	number := func(key string, text json.Number, low, high float64) float64 {
		value, err := text.Float64()
		if err != nil || value < low || value > high {
			errs = append(errs, fmt.Errorf("%s must be a number from %v to %v", key, low, high))
		}
		return value
	}
	e := Elements{
		MeanMotion:      number("MEAN_MOTION", o.MeanMotion, 0.001, 100),
		Eccentricity:    number("ECCENTRICITY", o.Eccentricity, 0, 0.9999999),
		BStar:           number("BSTAR", o.BStar, -100, 100),
		Inclination:     number("INCLINATION", o.Inclination, 0, 180),
		RightAscension:  number("RA_OF_ASC_NODE", o.RightAscension, -360, 360),
		ArgOfPericenter: number("ARG_OF_PERICENTER", o.ArgOfPericenter, -360, 360),
		MeanAnomaly:     number("MEAN_ANOMALY", o.MeanAnomaly, -360, 360),
	}
	var idErr, epochErr error
	if e.ID, idErr = o.ID.Int64(); idErr != nil || e.ID < 1 || e.ID > MaxID {
		idErr = errors.New("NORAD_CAT_ID must be a catalogue number")
	}
	e.Epoch, epochErr = parseEpoch(o.Epoch)
	return e, errors.Join(append(errs, idErr, epochErr, o.checkModel())...)
}

// checkModel refuses elements that were made for another model, such as SGP4-XP.
// They have the same keys, and SGP4 would turn them into a wrong orbit.
func (o *object) checkModel() error {
	absentOr := func(value string, want ...string) bool {
		return value == "" || slices.Contains(want, strings.ToUpper(value))
	}
	if absentOr(o.EphemerisType.String(), "0", "2", "3") && absentOr(o.Theory, "SGP4", "SGP/SGP4") && absentOr(o.Frame, "TEME") && absentOr(o.TimeSystem, "UTC") {
		return nil
	}
	return errors.New("the elements are not for SGP4, in TEME and UTC")
}

// parseEpoch reads a time, which is in UTC unless it has a zone.
func parseEpoch(text string) (time.Time, error) {
	for _, layout := range []string{"2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil && t.Year() >= 1957 && t.Year() < 2200 {
			return t.UTC().Round(time.Microsecond), nil
		}
	}
	return time.Time{}, errors.New("EPOCH must be a time such as 2027-01-01T12:00:00.000000")
}
