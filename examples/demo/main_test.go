package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

// One run, since the API server keeps global state: the demo's own rows, and one that expects the wrong thing.
func TestDemo(t *testing.T) {
	var out strings.Builder
	var lookups func(name string) int
	err := run(t.Context(), &out, func(w *world) []row {
		lookups = w.dns.Lookups
		return append(pushRows(w), row{"wrong", w.decoy.addr.String(), v1alpha1.ReasonPushed, 1})
	})
	require.EqualError(t, err, "wrong: got RemoteControlEndpointNotAllowed with 0 connections, want Pushed with 1")
	require.Regexp(t, `listed sidecar +127\.0\.0\.1:\d+ +Pushed +1\n`, out.String())
	require.Regexp(t, `127\.1:\d+ +InvalidSpec +0\n`, out.String())
	require.Contains(t, out.String(), `"position_x":42163999.8`)
	require.Regexp(t, `listed mirror +http://127\.0\.0\.1:\d+/gp.json +Fetched +1\n`, out.String())
	require.Regexp(t, `decoy by name +http://wiki\S+ +SourceNotAllowed +0\n`, out.String())
	require.Regexp(t, `It moved \d+ km in [\d.]+ s`, out.String())
	require.Contains(t, out.String(), "The decoy saw no connection.")
	require.Equal(t, 1, lookups(listedName), "the controller met the rebound answer")
	require.Zero(t, lookups(unlistedName))
}
