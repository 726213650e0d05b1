// Package ommtest writes and stores OMM JSON for tests and for the demo.
package ommtest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/dialfence/dialfence/examples/internal/omm"
)

// LowOrbit returns the elements of a made-up satellite at a height of about 550 km.
// They have as many digits as published ones, and depend only on id and epoch.
func LowOrbit(id int64, epoch time.Time) omm.Elements {
	random := rand.New(rand.NewPCG(uint64(id), 0))
	angle := func() float64 { return float64(random.IntN(3_600_000)) / 1e4 }
	return omm.Elements{
		ID: id, Epoch: epoch.UTC().Truncate(time.Microsecond),
		MeanMotion:   float64(1_500_000_000+random.IntN(10_000_000)) / 1e8,
		Eccentricity: float64(random.IntN(20_000)) / 1e7,
		BStar:        float64(random.IntN(100_000)) / 1e9,
		Inclination:  float64(430_000+random.IntN(100_000)) / 1e4,

		RightAscension: angle(), ArgOfPericenter: angle(), MeanAnomaly: angle(),
	}
}

// Constellation returns low-orbit satellites with the catalogue numbers 1 to count,
// whose epochs are in the 12 hours before now.
func Constellation(count int) []omm.Elements {
	random := rand.New(rand.NewPCG(0, 0))
	all := make([]omm.Elements, count)
	for i := range all {
		all[i] = LowOrbit(int64(i+1), time.Now().Add(-time.Duration(random.Int64N(int64(12*time.Hour)))))
	}
	return all
}

// JSON returns an array of objects with the keys that CelesTrak writes.
func JSON(all ...omm.Elements) string {
	objects := make([]string, len(all))
	for i, e := range all {
		objects[i] = fmt.Sprintf(`{"OBJECT_NAME":"EXAMPLESAT-%d","OBJECT_ID":"2026-001A","EPOCH":%q,"MEAN_MOTION":%v,"ECCENTRICITY":%v,`+
			`"INCLINATION":%v,"RA_OF_ASC_NODE":%v,"ARG_OF_PERICENTER":%v,"MEAN_ANOMALY":%v,"EPHEMERIS_TYPE":0,"CLASSIFICATION_TYPE":"U",`+
			`"NORAD_CAT_ID":%[1]d,"ELEMENT_SET_NO":999,"REV_AT_EPOCH":1000,"BSTAR":%[9]v,"MEAN_MOTION_DOT":0.00001,"MEAN_MOTION_DDOT":0}`,
			e.ID, e.Epoch.UTC().Format("2006-01-02T15:04:05.000000"), e.MeanMotion, e.Eccentricity,
			e.Inclination, e.RightAscension, e.ArgOfPericenter, e.MeanAnomaly, e.BStar)
	}
	return "[" + strings.Join(objects, ",") + "]"
}

// A MemoryStore is an ommcache.Store. The zero MemoryStore is empty.
type MemoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

// List returns every value by its key.
func (s *MemoryStore) List(context.Context) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.values), nil
}

// Put sets the value of a key.
func (s *MemoryStore) Put(_ context.Context, key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	s.values[key] = value
	return nil
}

// Delete removes a key.
func (s *MemoryStore) Delete(_ context.Context, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, key)
	return nil
}
