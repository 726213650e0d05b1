package orbit

import (
	"testing"

	"github.com/stretchr/testify/require"
)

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
