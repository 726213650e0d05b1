// Package testenv finds the outside components that tests need.
//
// A missing component skips the test on a developer's machine and fails it in
// CI, where a skip would hide a broken set-up.
package testenv

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Missing ends a test that cannot run: it fails if CI is set, and skips otherwise.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("required in CI: %s", reason)
	}
	tb.Skip(reason)
}

// KubeAssets returns the folder that holds kube-apiserver, etcd and kubectl.
func KubeAssets(tb testing.TB) string {
	tb.Helper()
	return Path(tb, "KUBEBUILDER_ASSETS")
}

// Path returns the path in a variable that `make test` sets, such as DIALFENCE_CADDY.
func Path(tb testing.TB, variable string) string {
	tb.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Missing(tb, variable+" is not set; `make test` installs the server and sets it")
	}
	return value
}

// Conformance returns the contents of a file of outside test data. That data is
// not part of the repository, so the test is skipped when no folder is named,
// or when .ci/conformance.sh has marked the file or its folder as unavailable.
func Conformance(tb testing.TB, name string) []byte {
	tb.Helper()
	dir := os.Getenv("DIALFENCE_CONFORMANCE")
	if dir == "" {
		tb.Skip("DIALFENCE_CONFORMANCE does not name a folder of outside test data")
	}
	top, _, _ := strings.Cut(name, "/")
	if reason, err := os.ReadFile(filepath.Join(dir, top+".unavailable")); err == nil {
		tb.Skipf("%s: %s", top, reason)
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// SkipUnderRace is for a seeded property test without concurrency, which the race
// detector would only make ten times slower. `make test` runs these tests again
// without the detector, and finds them by the word Property in their names.
func SkipUnderRace(tb testing.TB) {
	tb.Helper()
	if top, _, _ := strings.Cut(tb.Name(), "/"); !strings.Contains(top, "Property") {
		tb.Fatal("make test would never run this test; put Property in its name")
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		tb.Skip("it runs without -race")
	}
}
