package validate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/robfig/cron/v3"

	"github.com/dialfence/dialfence/internal/celexpr"
)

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
	cronText = lazyRegexp(cronPattern)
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
	case cronText().MatchString(lowerASCII(s)):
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
	if !cronText().MatchString(lowerASCII(s)) {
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
