package jsonvalue

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNormalize(t *testing.T) {
	type spec struct {
		Port  float32  `json:"port"`
		Ratio float64  `json:"ratio"`
		Hosts []string `json:"hosts"`
	}
	got, err := Normalize(map[string]any{"spec": spec{Port: 80, Ratio: 0.5}, "status": nil, "items": []any{nil, 1}})
	require.NoError(t, err)
	require.Equal(t, map[string]any{"spec": map[string]any{"port": int64(80), "ratio": 0.5}, "items": []any{nil, int64(1)}}, got)
	require.Equal(t, Integer, TypeOf(Get(got, "spec", "port")))
	require.Nil(t, Get(got, "items", "port"))

	_, err = Normalize(make(chan int))
	require.ErrorContains(t, err, "no JSON form")
}
