package validate

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/host"
)

const (
	maxDurationText = 64
	maxDurationCap  = 100_000*time.Hour - 1

	// durationPattern limits each number so that no text of maxDurationText
	// characters overflows. Overflow is an error in CEL, and in Go a sum can
	// wrap around to a small value. What it leaves out is above maxDurationCap.
	durationPattern = `^\+?(` +
		`(0*\d{1,5}(\.\d*)?|\.\d+)h|(0*\d{1,7}(\.\d*)?|\.\d+)m|(0*\d{1,9}(\.\d*)?|\.\d+)s|` +
		`(0*\d{1,12}(\.\d*)?|\.\d+)ms|(0*\d{1,15}(\.\d*)?|\.\d+)[u\x{b5}\x{3bc}]s|(0*\d{1,18}(\.\d*)?|\.\d+)ns)+$`
)

var durationText = host.LazyRegexp(durationPattern)

// Duration asks for a Go duration, such as 1h30m, above zero and up to most.
// most must be below 100,000 hours.
func Duration(most time.Duration) Rule {
	if most <= 0 || most > maxDurationCap {
		return badRule("Duration(%s): the limit must be above zero and below 100000h", most)
	}
	limit := most.String()
	for _, zeros := range [][2]string{{"m0s", "m"}, {"h0m", "h"}} {
		if head, ok := strings.CutSuffix(limit, zeros[0]); ok {
			limit = head + zeros[1]
		}
	}
	parse := func(s string) error {
		d, err := time.ParseDuration(s)
		return errorUnless(err == nil && d > 0 && d <= most && len([]rune(s)) <= maxDurationText && durationText().MatchString(s))
	}
	return newRule(defaultLength(maxDurationText), syntaxCheck("a duration above zero and up to "+limit,
		", written with the units h, m, s and ms, as in 1h30m", parse, func(v string) string {
			return fmt.Sprintf("%s && duration(%s) > duration('0s') && duration(%[2]s) <= duration(%s)",
				celBoundedPattern(maxDurationText, durationPattern)(v), v, celexpr.Quote(limit))
		}))
}

const (
	leapYearPattern  = `(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`
	datePattern      = `(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|` + leapYearPattern + `-02-29)`
	timestampPattern = `^` + datePattern + `T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
)

// strictTimestamp refuses what time.Parse lets through beyond RFC 3339: a
// one-digit hour, a decimal comma, and an offset of 24 hours or 60 minutes.
var strictTimestamp = host.LazyRegexp(`^[^T]*T\d\d:[\d:.]*(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// Timestamp asks for an RFC 3339 time that Go can read, such as
// 2027-01-01T12:00:00Z. A lower-case t or z and a leap second are refused: the
// API server's date-time format takes some of them, and a metav1.Time none.
func Timestamp() Rule {
	parse := func(s string) error {
		_, err := time.Parse(time.RFC3339, s)
		return errorUnless(err == nil && strictTimestamp().MatchString(s))
	}
	c := syntaxCheck("an RFC 3339 time", " with a zone, such as 2027-01-01T12:00:00Z", parse, celPattern(timestampPattern))
	// With the format date-time, the CEL of a CRD sees a timestamp and not its text. That needs the keyword.
	c.crd = crdConstraint{keywords: crdschema.Node{"pattern": timestampPattern}, preferCEL: true}
	return newRule(defaultLength(64), c)
}

//go:generate go run ./internal/genzones zones.txt

//go:embed zones.txt
var zonesText string

var zones = sync.OnceValue(func() []string { return strings.Fields(zonesText) }) // sorted

// TimeZone asks for the name of an IANA time zone, in its own case. The names
// are built in, so the answer does not depend on the host's files, and "Local"
// and "" are refused. A program that loads the zone in an image without tzdata
// must import time/tzdata.
func TimeZone() Rule {
	parse := func(s string) error {
		if _, found := slices.BinarySearch(zones(), s); found {
			return nil
		}
		written := strings.ReplaceAll(strings.TrimSpace(s), " ", "_")
		for _, zone := range zones() {
			city := zone[strings.LastIndexByte(zone, '/')+1:]
			if strings.EqualFold(zone, written) || !strings.HasPrefix(zone, "Etc/") && strings.EqualFold(city, written) {
				return fmt.Errorf("must be an IANA time zone; did you mean %s?", zone)
			}
		}
		return errNoDetail
	}
	c := syntaxCheck("an IANA time zone", ", such as Europe/Paris or UTC", parse, nil)
	c.cel.write = func(env *celEnv, v string) string {
		return v + " in " + env.constant("zones", celexpr.List(zones(), celexpr.Quote))
	}
	c.cel.cost = func(int) int { return len(zones()) + 20 }
	return newRule(defaultLength(64), c)
}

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

var (
	monthNames = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")

	// cronPattern is the grammar, in lower case. The library also reads text that
	// is surely a typo, such as "1,,2" and "*-5", and panics on "TZ=x".
	cronPattern = `^[ \t]*` + strings.Join([]string{
		cronField(`[0-5]?\d`),
		cronField(`[01]?\d|2[0-3]`),
		cronField(`0?[1-9]|[12]\d|3[01]`),
		cronField(`0?[1-9]|1[0-2]|` + strings.Join(monthNames, "|")),
		cronField(`0?[0-6]|` + strings.Join(dayNames, "|")),
	}, `[ \t]+`) + `[ \t]*$`
	cronText = host.LazyRegexp(cronPattern)
)

func cronField(value string) string {
	item := `([*?]|(` + value + `)(-(` + value + `))?)(/0?[1-9]\d{0,3})?`
	return item + `(,` + item + `)*`
}

// Cron asks for a five-field cron expression that github.com/robfig/cron/v3
// reads: minute, hour, day of the month, month, and day of the week from 0 to 6.
// Descriptors such as @daily are refused, and so is a TZ= prefix, which would
// override the zone that the resource names. The default limit is 256 characters.
func Cron() Rule {
	grammar := syntaxCheck("a five-field cron expression",
		", such as '0 9 * * mon-fri': minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-6 (Sunday is 0)",
		parseCronGrammar, func(v string) string { return celexpr.Matches(v+".lowerAscii()", cronPattern) })

	order := syntaxCheck("a cron expression whose ranges run upward", "; split a range that wraps, as in 22-23,0-6", parseCronOrder, celCronOrder)
	order.text.summary = "each range runs upward"
	order.crd.excluded = true // the estimate of a loop over the parts of a string has no bound
	order.cel.cost = func(size int) int { return (size/4+1)*200 + (size/10+1)*60 }
	return newRule(defaultLength(256), grammar, order)
}

func parseCronGrammar(s string) error {
	switch trimmed := strings.TrimSpace(s); {
	case cronText().MatchString(host.LowerASCII(s)):
		return nil
	case strings.HasPrefix(trimmed, "@"):
		return errors.New("must be a five-field cron expression, not a descriptor; write @daily as '0 0 * * *'")
	case strings.HasPrefix(trimmed, "TZ=") || strings.HasPrefix(trimmed, "CRON_TZ="):
		return errors.New("must not name a time zone; remove the TZ= prefix")
	}
	return errNoDetail
}

// parseCronOrder asks the library, which has no other reason to refuse text that fits the grammar.
func parseCronOrder(s string) error {
	if !cronText().MatchString(host.LowerASCII(s)) {
		return nil
	}
	_, err := cron.ParseStandard(s)
	return errorUnless(err == nil)
}

func celCronOrder(v string) string {
	var numbers []string
	for i, name := range monthNames {
		numbers = append(numbers, fmt.Sprintf("%s: %d", celexpr.Quote(name), i+1))
	}
	for i, name := range dayNames {
		numbers = append(numbers, fmt.Sprintf("%s: %d", celexpr.Quote(name), i))
	}
	value := `(\d\d?|` + strings.Join(monthNames, "|") + "|" + strings.Join(dayNames, "|") + `)`
	return celexpr.Let("names", "{"+strings.Join(numbers, ", ")+"}", v+".lowerAscii().findAll("+celexpr.Quote(value+"-"+value)+")"+
		".all(span, span.split('-').map(end, end in names ? names[end] : int(end)).isSorted())")
}
