package validate

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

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
