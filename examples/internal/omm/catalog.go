package omm

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// Elements are the SGP4 mean elements of one object.
type Elements struct {
	ID    int64 // the NORAD catalogue number
	Epoch time.Time

	MeanMotion   float64 // revolutions per day
	Eccentricity float64
	BStar        float64 // the drag term, per Earth radius

	Inclination, RightAscension, ArgOfPericenter, MeanAnomaly float64 // degrees
}

// A Catalog holds one set of elements for each object, in the order of their IDs.
type Catalog []Elements

// Find returns the elements of the object with a catalogue number.
func (c Catalog) Find(id int64) (Elements, bool) {
	i, found := slices.BinarySearchFunc(c, id, func(e Elements, id int64) int { return cmp.Compare(e.ID, id) })
	if !found {
		return Elements{}, false
	}
	return c[i], true
}

// A row is Elements in a compact form. A float64 holds the epoch, in microseconds, exactly.
type row [9]float64

// MarshalJSON writes an array of numbers for each object, which is a fifth of the size of OMM.
func (c Catalog) MarshalJSON() ([]byte, error) {
	rows := make([]row, len(c))
	for i, e := range c {
		rows[i] = row{float64(e.ID), float64(e.Epoch.UnixMicro()), e.MeanMotion, e.Eccentricity, e.BStar, e.Inclination, e.RightAscension, e.ArgOfPericenter, e.MeanAnomaly}
	}
	return json.Marshal(rows)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	var rows []row
	if err := json.Unmarshal(data, &rows); err != nil {
		return err
	}
	*c = make(Catalog, len(rows))
	for i, r := range rows {
		(*c)[i] = Elements{int64(r[0]), time.UnixMicro(int64(r[1])).UTC(), r[2], r[3], r[4], r[5], r[6], r[7], r[8]}
	}
	return nil
}
