package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tests of ntn-controller unpack and run a real image.

func TestArchiveIsReproducible(t *testing.T) {
	img := image{name: "a:b", program: "a", architecture: "arm64", binary: []byte("binary"), roots: []byte("roots")}
	first, err := img.archive()
	require.NoError(t, err)
	second, err := img.archive()
	require.NoError(t, err)
	require.Equal(t, first, second)
	require.Contains(t, string(first), `"architecture":"arm64"`)
}

func TestBadInput(t *testing.T) {
	for _, name := range []string{"a", "a:", ":b", "registry.test:5000/a"} {
		_, err := image{name: name}.archive()
		require.ErrorContains(t, err, "needs a tag", name)
	}
	script := filepath.Join(t.TempDir(), "script")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700))
	require.ErrorContains(t, run(script, "", "a:b", script+".tar"), "not a static Linux binary")
	_, err := readRoots(script)
	require.ErrorContains(t, err, "no PEM certificate")
}

func TestQualified(t *testing.T) {
	for name, want := range map[string]string{
		"a:dev":               "docker.io/library/a:dev",
		"team/a:dev":          "docker.io/team/a:dev",
		"localhost/a:dev":     "localhost/a:dev",
		"registry.test/a:dev": "registry.test/a:dev",
	} {
		require.Equal(t, want, qualified(name))
	}
}
