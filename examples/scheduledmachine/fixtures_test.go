package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

type (
	fields = map[string]any
	list   = []any
)

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// sampleWith returns the sample with some fields of its spec replaced.
func sampleWith(t *testing.T, changes fields) *unstructured.Unstructured {
	t.Helper()
	var obj unstructured.Unstructured
	require.NoError(t, utilyaml.Unmarshal([]byte(read(t, "config/sample.yaml")), &obj.Object))
	for path, value := range changes {
		require.NoError(t, unstructured.SetNestedField(obj.Object, value, strings.Split("spec."+path, ".")...))
	}
	return &obj
}

// command runs the program, and returns its exit status and all that it printed.
func command(stdin string, args ...string) (int, string) {
	var out strings.Builder
	return run(args, strings.NewReader(stdin), &out, &out), out.String()
}
