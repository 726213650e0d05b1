package orbit

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const degree = math.Pi / 180

func TestSiderealAngle(t *testing.T) {
	for instant, degrees := range map[string]float64{
		"2000-01-01T12:00:00Z":      280.46061837,  // the definition
		"1992-08-20T12:14:00Z":      152.578787810, // Vallado, Fundamentals of Astrodynamics, example 3-5
		"1987-04-10T19:21:00Z":      128.7378734,   // Meeus, Astronomical Algorithms, example 12.b
		"1987-04-11T03:21:00+08:00": 128.7378734,
	} {
		at, err := time.Parse(time.RFC3339, instant)
		require.NoError(t, err)
		require.InDelta(t, degrees, siderealAngle(at)/degree, 1e-6, instant)
	}
	require.InDelta(t, earthRotation/2, siderealAngle(j2000.Add(500*time.Millisecond))-siderealAngle(j2000), 1e-9)
}

func TestLongitude(t *testing.T) {
	require.InDelta(t, 19.53938163, Longitude(300*degree, j2000)/degree, 1e-6)
	require.InDelta(t, 89.53938163, Longitude(10*degree, j2000)/degree, 1e-6, "it wraps around")
}

// The example of AIAA 2006-6753, appendix C. The time is UT1, and polar motion is not applied.
func TestEarthFixed(t *testing.T) {
	at := time.Date(2004, time.April, 6, 7, 51, 27, 946_047_000, time.UTC)
	got := EarthFixed(State{Vector{5094180.16210, 6127644.65950, 6380344.53270}, Vector{-4746.131487, 785.818041, 5531.931288}}, at)
	requireNear(t, State{Vector{-1033475.03130, 7901305.58560, 6380344.53270}, Vector{-3225.632747, -2872.442511, 5531.931288}}, got, 0.05, 0.001)
}

func requireNear(t *testing.T, want, got State, metres, metresPerSecond float64) {
	t.Helper()
	distance := func(a, b Vector) float64 { return Vector{a.X - b.X, a.Y - b.Y, a.Z - b.Z}.Length() }
	require.Less(t, distance(want.Position, got.Position), metres, "want %v, got %v", want, got)
	require.Less(t, distance(want.Velocity, got.Velocity), metresPerSecond, "want %v, got %v", want, got)
}

func TestDistanceFromGeostationary(t *testing.T) {
	require.Zero(t, DistanceFromGeostationary(Vector{Y: -geostationaryRadius}))
	require.InDelta(t, 5000, DistanceFromGeostationary(Vector{X: geostationaryRadius + 3000, Z: 4000}), 1e-6)
	require.Greater(t, DistanceFromGeostationary(Vector{Z: geostationaryRadius}), 5e7, "the right height, over the pole")
}

func TestSuborbital(t *testing.T) {
	low := Vector{X: 6_921_000}
	require.False(t, Suborbital(State{low, Vector{Y: 4062, Z: 6061}}))
	require.False(t, Suborbital(State{low, Vector{Y: 7084}}), "the Earth's rotation supplies the rest")
	require.False(t, Suborbital(State{Position: Vector{X: geostationaryRadius}}))
	require.True(t, Suborbital(State{low, Vector{Y: -7084}}))
	require.True(t, Suborbital(State{low, Vector{Y: 244, Z: 364}}))
}
