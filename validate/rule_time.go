package validate

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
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

var durationText = lazyRegexp(durationPattern)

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
var strictTimestamp = lazyRegexp(`^[^T]*T\d\d:[\d:.]*(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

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
