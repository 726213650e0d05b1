// Package omm reads published orbital elements, and computes from them where a
// satellite is. It does no I/O of its own.
//
// The format is the Orbit Mean-Elements Message (OMM) in JSON, as CelesTrak and
// Space-Track serve it. Its elements are mean elements, which have a meaning only
// in the SGP4 model. [Parse] returns a [Catalog], and [Elements.StateAt] runs SGP4.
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

// A Catalog holds sets of elements in the order of their IDs, and for each object the latest epoch first.
type Catalog []Elements

// Find returns an object's latest elements that are not in the future. Feeds with
// predictions have sets for the coming weeks, which assume manoeuvres that have not
// happened yet. If all sets are in the future, it returns the nearest.
func (c Catalog) Find(id int64) (e Elements, found bool) {
	first, found := slices.BinarySearchFunc(c, id, func(e Elements, id int64) int { return cmp.Compare(e.ID, id) })
	for i := first; i < len(c) && c[i].ID == id; i++ {
		e = c[i]
		if !e.Epoch.After(time.Now()) {
			break
		}
	}
	return e, found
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
