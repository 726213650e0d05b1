package validate

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	errDays  = errors.New("must be days from mon to sun in lower case, as a comma list or a range, such as mon-wed,fri")
	errHours = errors.New("must be hours from 0 to 23, as a comma list or a range, such as 9-12,14")

	dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"} // by time.Weekday
)

// Days asks for text that [ParseDays] reads. The default limit is 128 characters.
func Days() Rule {
	parse := func(s string) error { _, err := ParseDays(s); return err }
	return newRule(defaultLength(128), syntaxCheck("days from mon to sun", " in lower case, as a comma list or a range, such as mon-wed,fri",
		parse, celPattern(cyclePattern(`(`+strings.Join(dayNames, "|")+`)`))))
}

// Hours asks for text that [ParseHours] reads. The default limit is 128 characters.
func Hours() Rule {
	parse := func(s string) error { _, err := ParseHours(s); return err }
	return newRule(defaultLength(128), syntaxCheck("hours from 0 to 23", ", as a comma list or a range, such as 9-12,14",
		parse, celPattern(cyclePattern(`([01]?\d|2[0-3])`))))
}

// ParseDays reads a comma list of the days mon to sun and of ranges, which
// include both ends and may wrap: "mon-wed, fri" or "fri-mon". Spaces and tabs
// may surround a day. It returns each day once, Sunday first.
func ParseDays(s string) ([]time.Weekday, error) {
	days, ok := parseCycle[time.Weekday](s, len(dayNames), func(name string) int { return slices.Index(dayNames, name) })
	if !ok {
		return nil, errDays
	}
	return days, nil
}

// ParseHours reads a comma list of the hours 0 to 23 and of ranges, which
// include both ends and may wrap: "9-12, 14" or "22-6". An hour has one or two
// digits, which spaces and tabs may surround. It returns each hour once, in order.
func ParseHours(s string) ([]int, error) {
	hours, ok := parseCycle[int](s, 24, func(digits string) int {
		hour, err := strconv.ParseUint(digits, 10, 8)
		if err != nil || len(digits) > 2 || hour > 23 {
			return -1
		}
		return int(hour)
	})
	if !ok {
		return nil, errHours
	}
	return hours, nil
}

// parseCycle reads a comma list of values and of ranges that may wrap around, such
// as the days of the week. position returns the number of a value, or -1 for other text.
func parseCycle[T ~int](s string, size int, position func(string) int) ([]T, bool) {
	chosen := make([]bool, size)
	for item := range strings.SplitSeq(s, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, last := position(strings.Trim(from, " \t")), position(strings.Trim(to, " \t"))
		if first < 0 || last < 0 {
			return nil, false
		}
		for i := first; i != last; i = (i + 1) % size {
			chosen[i] = true
		}
		chosen[last] = true
	}
	var positions []T
	for i, in := range chosen {
		if in {
			positions = append(positions, T(i))
		}
	}
	return positions, true
}

// cyclePattern matches what parseCycle reads.
func cyclePattern(position string) string {
	position = `[ \t]*` + position + `[ \t]*`
	item := position + `(-` + position + `)?`
	return `^` + item + `(,` + item + `)*$`
}
