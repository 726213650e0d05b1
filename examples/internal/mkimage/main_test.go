package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"
)

// The tests of ntn-controller unpack and run a real image.

func TestArchiveIsReproducible(t *testing.T) {
	img := image{name: "app:b", program: "a", binaries: map[string][]byte{"arm64": []byte("binary")}, roots: []byte("roots")}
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

func TestSeveralArchitectures(t *testing.T) {
	binaries := map[string][]byte{"amd64": []byte("for amd64"), "arm64": []byte("for arm64")}
	archive, err := image{name: "app:b", program: "a", binaries: binaries}.archive()
	require.NoError(t, err)
	dir := t.TempDir()
	untar := exec.CommandContext(t.Context(), "tar", "-xf", "-", "-C", dir)
	untar.Stdin = bytes.NewReader(archive)
	require.NoError(t, untar.Run())

	top, err := layout.ImageIndexFromPath(dir)
	require.NoError(t, err)
	require.NoError(t, validate.Index(top))
	tagged, err := partial.FindIndexes(top, match.Name("b"))
	require.NoError(t, err)
	require.Len(t, tagged, 1)
	for architecture, binary := range binaries {
		images, err := partial.FindImages(tagged[0], match.Platforms(v1.Platform{OS: "linux", Architecture: architecture}))
		require.NoError(t, err)
		require.Len(t, images, 1)
		files, err := io.ReadAll(mutate.Extract(images[0]))
		require.NoError(t, err)
		require.Contains(t, string(files), string(binary))
	}
}

func TestBadInput(t *testing.T) {
	for _, name := range []string{"a", "a:", ":b", "registry.test:5000/a"} {
		_, err := image{name: name}.archive()
		require.ErrorContains(t, err, "needs a tag", name)
	}
	script := filepath.Join(t.TempDir(), "script")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700))
	require.ErrorContains(t, run([]string{script}, "", "a:b", script+".tar"), "not a static Linux binary")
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
