package validate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// Length limits a string to between least and most characters. Characters are
// Unicode code points, as in OpenAPI, not bytes. It replaces the default limit
// of a rule such as [URL].
func Length(least, most int) Rule {
	if least < 0 || most < max(least, 1) {
		return badRule("Length(%d, %d): the limits must be in order, and the second at least 1", least, most)
	}
	return newRule(lengthCheck(least, most))
}

func lengthCheck(least, most int) check {
	summary := fmt.Sprintf("%d to %d characters", least, most)
	keywords := crdschema.Node{"minLength": int64(least), "maxLength": int64(most)}
	if least == 0 {
		summary = fmt.Sprintf("at most %d characters", most)
		delete(keywords, "minLength")
	}
	message := "must have " + summary
	return check{
		types: jsonvalue.String,
		text:  checkText{summary: summary, message: message, hidesOtherErrors: true},
		validate: func(v any, at location) field.ErrorList {
			switch n := utf8.RuneCountInString(v.(string)); {
			case n > most:
				err := field.TooLong(at.path, "", most)
				err.Detail = fmt.Sprintf("%s, not %d", message, n)
				return field.ErrorList{err}
			case n < least:
				return at.invalid(v, message)
			}
			return nil
		},
		cel: simpleCEL(10, func(v string) string {
			if least == 0 {
				return fmt.Sprintf("size(%s) <= %d", v, most)
			}
			return fmt.Sprintf("size(%s) >= %d && size(%[1]s) <= %[3]d", v, least, most)
		}),
		crd:   crdConstraint{keywords: keywords},
		limit: sizeLimit{max: most},
	}
}

// defaultLength is the limit of a rule that is not given a Length. Without one,
// a valid value could exceed the cost limit of CEL.
func defaultLength(most int) check {
	c := lengthCheck(0, most)
	c.limit.isDefault = true
	return c
}

// errNoDetail is what a parser returns when it has nothing to add to the check's message.
var errNoDetail = errors.New("invalid")

func errorUnless(ok bool) error {
	if ok {
		return nil
	}
	return errNoDetail
}

// syntaxCheck returns the check that a string is what summary describes. The
// text of an error from parse is the message, and must not quote the value.
func syntaxCheck(summary, hint string, parse func(string) error, cel func(v string) string) check {
	message := "must be " + summary + hint
	return check{
		types: jsonvalue.String,
		text:  checkText{summary: summary, message: message},
		validate: func(v any, at location) field.ErrorList {
			switch err := parse(v.(string)); {
			case err == nil:
				return nil
			case errors.Is(err, errNoDetail):
				return at.invalid(v, message)
			default:
				return at.invalid(v, err.Error())
			}
		},
		cel: celCondition{write: func(_ *celEnv, v string) string { return cel(v) }},
	}
}

// celPattern is the CEL of a syntax that is one regular expression.
func celPattern(pattern string) func(string) string {
	return func(v string) string { return celexpr.Matches(v, pattern) }
}

// celBoundedPattern is celPattern for a syntax that also has a greatest length.
func celBoundedPattern(most int, pattern string) func(string) string {
	return func(v string) string {
		return fmt.Sprintf("size(%s) <= %d && %s", v, most, celexpr.Matches(v, pattern))
	}
}

// Pattern asks that the whole of a string match a regular expression in Go's
// syntax. what completes the message "must be ...", as in "5 or 6 digits". The
// default limit is 1024 characters.
func Pattern(expr, what string) Rule {
	whole := `^(?:` + expr + `)$`
	_, err := regexp.Compile(expr) // by itself too, so that it cannot close the group
	re, wholeErr := regexp.Compile(whole)
	if err == nil {
		err = wholeErr
	}
	if err = errors.Join(err, checkOneLine(what)); err != nil {
		return badRule("Pattern: %w", err)
	}
	c := syntaxCheck(what, "", func(s string) error { return errorUnless(re.MatchString(s)) }, celPattern(whole))
	c.text.arguments = expr
	return newRule(defaultLength(1024), c)
}

// checkStrings reports a list of strings that cannot be what its author meant.
func checkStrings(list []string) error {
	switch {
	case len(list) == 0:
		return errors.New("the list is empty")
	case slices.ContainsFunc(list, func(s string) bool { return !utf8.ValidString(s) }):
		return errors.New("a string is not valid UTF-8")
	}
	return nil
}

// NotReserved refuses a string that starts with one of prefixes, in any ASCII case.
func NotReserved(prefixes ...string) Rule {
	if err := checkStrings(prefixes); err != nil {
		return badRule("NotReserved: %w", err)
	}
	if slices.Contains(prefixes, "") {
		return badRule("NotReserved: an empty prefix would refuse everything")
	}
	lower := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		lower[i] = lowerASCII(prefix)
	}
	message := "must not start with a reserved prefix (" + joinNames(prefixes) + "); use a prefix of your own"
	return newRule(check{
		types: jsonvalue.String,
		text:  checkText{summary: "no prefix " + joinNames(prefixes), message: message, arguments: jsonvalue.Key(lower)},
		validate: func(v any, at location) field.ErrorList {
			value := lowerASCII(v.(string))
			if slices.ContainsFunc(lower, func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
				return at.invalid(v, message)
			}
			return nil
		},
		cel: celCondition{
			write: func(_ *celEnv, v string) string {
				tests := make([]string, len(lower))
				for i, prefix := range lower {
					tests[i] = "!" + v + ".lowerAscii().startsWith(" + celexpr.Quote(prefix) + ")"
				}
				return strings.Join(tests, " && ")
			},
			cost: func(size int) int { return len(lower)*(size/5+15) + len(strings.Join(lower, "")) + 20 },
		},
	})
}

var (
	lowerASCII = host.LowerASCII
	lazyRegexp = host.LazyRegexp
)
