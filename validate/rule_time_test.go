package validate

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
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

func TestRangesWrapAndIncludeBothEnds(t *testing.T) {
	days, err := ParseDays("fri-mon, sat")
	require.NoError(t, err)
	require.Equal(t, []time.Weekday{time.Sunday, time.Monday, time.Friday, time.Saturday}, days)

	hours, err := ParseHours("22 - 01,9-9")
	require.NoError(t, err)
	require.Equal(t, []int{0, 1, 9, 22, 23}, hours)
}

func fuzzCycle[T ~int](f *testing.F, parse func(string) ([]T, error), position string, size T) {
	pattern := regexp.MustCompile(cyclePattern(position))
	f.Fuzz(func(t *testing.T, s string) {
		got, err := parse(s)
		require.Equal(t, pattern.MatchString(s), err == nil)
		if err == nil {
			require.True(t, slices.IsSorted(got) && got[0] >= 0 && got[len(got)-1] < size)
		}
	})
}

func FuzzParseDays(f *testing.F) {
	f.Add("mon, fri-sun")
	fuzzCycle(f, ParseDays, "("+strings.Join(dayNames, "|")+")", 7)
}

func FuzzParseHours(f *testing.F) {
	f.Add("9 - 17,23")
	fuzzCycle(f, ParseHours, `([01]?\d|2[0-3])`, 24)
}

func FuzzCron(f *testing.F) {
	f.Add("*/15 0-6,22 ? jan-DEC/2 mon-fri")
	f.Add("TZ=UTC")
	rule := Cron()
	f.Fuzz(func(t *testing.T, s string) {
		if len(rule.Check(nil, s)) == 0 {
			_, err := cron.ParseStandard(s)
			require.NoError(t, err)
		}
	})
}
