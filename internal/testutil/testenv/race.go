package testenv

import (
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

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
