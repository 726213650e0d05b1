package omm

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/orbit"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

func number(t *testing.T, text string) float64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	require.NoError(t, err)
	return value
}

// verificationSet returns the element sets of Vallado and others, by catalogue number.
func verificationSet(t *testing.T) map[string]Elements {
	sets := map[string]Elements{}
	var first string
	for line := range strings.Lines(string(testenv.Conformance(t, "sgp4/SGP4-VER.TLE"))) {
		switch line[0] {
		case '1':
			first = line
		case '2':
			year := time.Date(1957+(int(number(t, first[18:20]))+43)%100, time.January, 0, 0, 0, 0, 0, time.UTC)
			sets[strings.TrimLeft(line[2:7], "0")] = Elements{
				Epoch:      year.Add(time.Duration(number(t, first[20:32]) * 24 * float64(time.Hour))),
				BStar:      number(t, first[53:54]+"0."+first[54:59]+"e"+first[59:61]),
				MeanMotion: number(t, line[52:63]), Eccentricity: number(t, "0."+line[26:33]),
				Inclination: number(t, line[8:16]), RightAscension: number(t, line[17:25]),
				ArgOfPericenter: number(t, line[34:42]), MeanAnomaly: number(t, line[43:51]),
			}
		}
	}
	return sets
}

func distance(a, b orbit.Vector) float64 {
	return orbit.Vector{X: a.X - b.X, Y: a.Y - b.Y, Z: a.Z - b.Z}.Length()
}

func TestVerificationSet(t *testing.T) {
	sets := verificationSet(t)
	nearEarth, refused := map[string]bool{}, map[string]bool{}
	var id string
	var worstPosition, worstVelocity float64
	for line := range strings.Lines(string(testenv.Conformance(t, "sgp4/tcppver.out"))) {
		fields := strings.Fields(line)
		if len(fields) == 2 {
			id = fields[0]
			continue
		}
		e := sets[id]
		at := e.Epoch.Add(time.Duration(number(t, fields[0]) * float64(time.Minute)))
		got, err := e.StateAt(at)
		if 1440/e.MeanMotion >= 225 {
			require.ErrorIs(t, err, ErrDeepSpace, id)
			refused[id] = true
			continue
		}
		require.NoError(t, err, "%s: %s", id, line)
		nearEarth[id] = true
		vector := func(i int) orbit.Vector {
			return orbit.Vector{X: 1000 * number(t, fields[i]), Y: 1000 * number(t, fields[i+1]), Z: 1000 * number(t, fields[i+2])}
		}
		want := orbit.EarthFixed(orbit.State{Position: vector(1), Velocity: vector(4)}, at)
		worstPosition = math.Max(worstPosition, distance(want.Position, got.Position))
		worstVelocity = math.Max(worstVelocity, distance(want.Velocity, got.Velocity))
	}
	t.Logf("the largest errors are %.4f m and %.6f m/s", worstPosition, worstVelocity)
	require.Less(t, worstPosition, 1.0)
	require.Less(t, worstVelocity, 0.01)
	require.Len(t, nearEarth, 9)
	require.NotEmpty(t, refused)
}

func TestDecayIsPermanent(t *testing.T) {
	sets := verificationSet(t)
	// The verification set ends these cases with an error at about these minutes.
	for id, minutes := range map[string]time.Duration{"28872": 70, "29141": 460, "22312": 520, "28350": 1560} {
		e := sets[id]
		for elapsed := minutes * time.Minute; elapsed < MaxAge; elapsed += 97 * time.Minute {
			_, err := e.StateAt(e.Epoch.Add(elapsed))
			require.ErrorIs(t, err, ErrDecayed, "%s after %v", id, elapsed)
		}
	}
}

func TestStateAtLimits(t *testing.T) {
	e := Elements{Epoch: time.Now(), MeanMotion: 15, Inclination: 53}
	for elapsed, want := range map[time.Duration]error{MaxAge: nil, -time.Hour: nil, MaxAge + time.Second: ErrTooOld, -maxLead - time.Second: ErrInFuture} {
		_, err := e.StateAt(e.Epoch.Add(elapsed))
		require.ErrorIs(t, err, want)
	}
	for period, want := range map[float64]error{224.5: nil, 224.95: ErrDeepSpace, 1436: ErrDeepSpace, 80: ErrDecayed} {
		e.MeanMotion, e.Inclination = 1440/period, 0
		_, err := e.StateAt(e.Epoch)
		require.ErrorIs(t, err, want, "a period of %v minutes", period)
	}
}
