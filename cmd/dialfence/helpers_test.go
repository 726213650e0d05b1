package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A result is what one run of the command left.
type result struct {
	status         int
	stdout, stderr string
}

// runCommand runs dialfence in this process.
func runCommand(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// requireBadInput checks for exit status 2, the given texts on standard error, and no result.
func (r result) requireBadInput(t *testing.T, texts ...string) {
	t.Helper()
	require.Equal(t, exitBadInput, r.status, r.stderr)
	require.Empty(t, r.stdout)
	for _, text := range texts {
		require.Contains(t, r.stderr, text)
	}
}

// writeFile returns the path of a new temporary file.
func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
