package validate

import (
	"regexp"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func TestEveryZoneLoads(t *testing.T) {
	require.True(t, slices.IsSorted(zones()))
	require.Greater(t, len(zones()), 500)
	for _, name := range zones() {
		_, err := time.LoadLocation(name)
		require.NoError(t, err)
	}
}

func FuzzTimestamp(f *testing.F) {
	f.Add("2000-02-29T23:59:59.5+05:30")
	rule, pattern := All(Timestamp(), Length(0, 1<<30)), regexp.MustCompile(timestampPattern)
	f.Fuzz(func(t *testing.T, s string) {
		require.Equal(t, pattern.MatchString(s), len(rule.Check(nil, s)) == 0)
	})
}

// FuzzDuration checks the guard in front of CEL's duration(), which fails on what Go cannot parse.
func FuzzDuration(f *testing.F) {
	f.Add("99999h9999999m.5s1µs")
	f.Fuzz(func(t *testing.T, s string) {
		d, err := time.ParseDuration(s)
		if len(s) <= maxDurationText && durationText().MatchString(s) {
			require.NoError(t, err)
		}
		if err == nil && d > 0 && d <= maxDurationCap {
			require.Regexp(t, durationText(), d.String())
		}
	})
}
