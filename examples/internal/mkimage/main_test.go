package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"
)

// The tests of ntn-controller unpack and run a real image.

func TestArchiveIsReproducible(t *testing.T) {
	img := image{name: "app:b", program: "a", architecture: "arm64", binary: []byte("binary"), roots: []byte("roots")}
	first, err := img.archive()
	require.NoError(t, err)
	second, err := img.archive()
	require.NoError(t, err)
	require.Equal(t, first, second)

	// The library's reader for docker archives.
	loaded, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(first)), nil }, nil)
	require.NoError(t, err)
	config, err := loaded.ConfigFile()
	require.NoError(t, err)
	require.Equal(t, "arm64", config.Architecture)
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
	for text, want := range map[string]string{
		"app:dev":               "docker.io/library/app:dev",
		"team/app:dev":          "docker.io/team/app:dev",
		"localhost/app:dev":     "localhost/app:dev",
		"registry.test/app:dev": "registry.test/app:dev",
	} {
		tag, err := name.NewTag(text)
		require.NoError(t, err)
		require.Equal(t, want, qualified(tag))
	}
}
