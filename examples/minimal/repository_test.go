package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These tests keep the example's promises. Delete this file from your copy.

func repositoryRoot(t *testing.T) string {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	if _, err := os.Stat(filepath.Join(root, "netutil", "egressconfig")); err != nil {
		t.Skip("this is a copy outside the repository")
	}
	return root
}

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func TestBuildsOutsideTheRepository(t *testing.T) {
	root, dir := repositoryRoot(t), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(".")))
	for _, name := range []string{"go.mod", "go.sum"} { // the same versions, so nothing is downloaded
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(read(t, "..", name)), 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/operator", "-replace=github.com/dialfence/dialfence=" + root},
		{"build", "-ldflags=-s", "-o", "operator", "."},
		{"list", "-test", "-deps", "."}, // fails if a test imports an internal package
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	help, err := exec.CommandContext(t.Context(), filepath.Join(dir, "operator"), "--help").CombinedOutput()
	require.NoError(t, err)
	require.Contains(t, string(help), "-egress-policy-file")
}

func TestIsShort(t *testing.T) {
	repositoryRoot(t)
	require.LessOrEqual(t, strings.Count(read(t, "main.go"), "\n"), 150)
}

func TestTheGuideQuotesThisCode(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	code := squeeze(read(t, "main.go") + read(t, "main_test.go"))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, repositoryRoot(t), "docs", "getting-started.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		require.True(t, strings.Contains(code, squeeze(block[1])), "not in the example:\n%s", block[1])
	}
}
