package validate

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Length bounds a string to between least and most characters. Characters are
// Unicode code points, as in OpenAPI, not bytes. It replaces the default limit
// of a rule such as [URL].
func Length(least, most int) Rule {
	if least < 0 || most < max(least, 1) {
		return badRule("Length(%d, %d): the limits must be in order, and the second at least 1", least, most)
	}
	return newRule(length(least, most))
}

func length(least, most int) check {
	doc := fmt.Sprintf("%d to %d characters", least, most)
	keywords := schemaNode{"minLength": int64(least), "maxLength": int64(most)}
	if least == 0 {
		doc = fmt.Sprintf("at most %d characters", most)
		delete(keywords, "minLength")
	}
	message := "must have " + doc
	return check{
		shape: aString, doc: doc, message: message, keywords: keywords, limit: most, first: true, cost: flatCost(10),
		test: func(v any, s site) field.ErrorList {
			switch n := utf8.RuneCountInString(v.(string)); {
			case n > most:
				err := field.TooLong(s.path, "", most)
				err.Detail = fmt.Sprintf("%s, not %d", message, n)
				return field.ErrorList{err}
			case n < least:
				return s.invalid(v, message)
			}
			return nil
		},
		cel: func(_ *celEnv, v string) string {
			if least == 0 {
				return fmt.Sprintf("size(%s) <= %d", v, most)
			}
			return fmt.Sprintf("size(%s) >= %d && size(%[1]s) <= %[3]d", v, least, most)
		},
	}
}

// defaultLength is the limit of a rule that is not given a Length. Without one,
// a valid value could exceed the cost limit of CEL.
func defaultLength(most int) check {
	c := length(0, most)
	c.fallback = true
	return c
}

// errPlain is what a parser returns when it has nothing to add to the check's message.
var errPlain = errors.New("invalid")

func errorUnless(ok bool) error {
	if ok {
		return nil
	}
	return errPlain
}

// syntax returns the check that a string is what doc describes. The text of an
// error from parse is the message, and must not quote the value.
func syntax(doc, hint string, parse func(string) error, cel func(v string) string) check {
	message := "must be " + doc + hint
	return check{
		shape: aString, doc: doc, message: message,
		cel: func(_ *celEnv, v string) string { return cel(v) },
		test: func(v any, s site) field.ErrorList {
			switch err := parse(v.(string)); {
			case err == nil:
				return nil
			case errors.Is(err, errPlain):
				return s.invalid(v, message)
			default:
				return s.invalid(v, err.Error())
			}
		},
	}
}

// celPattern is the CEL of a syntax that is one regular expression.
func celPattern(pattern string) func(string) string {
	return func(v string) string { return matches(v, pattern) }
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
	if err = errors.Join(err, checkProse(what)); err != nil {
		return badRule("Pattern: %w", err)
	}
	c := syntax(what, "", func(s string) error { return errorUnless(re.MatchString(s)) }, celPattern(whole))
	c.distinct = expr
	return newRule(defaultLength(1024), c)
}

// checkProse reports text that the API server would not take as a message.
func checkProse(s string) error {
	if strings.TrimSpace(s) == "" || strings.ContainsAny(s, "\r\n") {
		return errors.New("the description must be one line of text")
	}
	return nil
}

// checkTexts reports a list of strings that cannot be what its author meant.
func checkTexts(texts []string) error {
	switch {
	case len(texts) == 0:
		return errors.New("the list is empty")
	case slices.ContainsFunc(texts, func(s string) bool { return !utf8.ValidString(s) }):
		return errors.New("a string is not valid UTF-8")
	}
	return nil
}

// Enum asks for one of values, which are strings or integers.
func Enum[T ~string | ~int | ~int32 | ~int64](values ...T) Rule {
	c := check{shape: anInteger, cost: flatCost(len(values) + 20)}
	var permitted []any
	var names, literals []string
	for _, value := range values {
		if v := reflect.ValueOf(value); v.Kind() == reflect.String {
			c.shape, c.limit = aString, max(c.limit, utf8.RuneCountInString(v.String()))
			permitted, names, literals = append(permitted, v.String()), append(names, v.String()), append(literals, quote(v.String()))
		} else {
			permitted, names, literals = append(permitted, v.Int()), append(names, celInt(v.Int())), append(literals, celInt(v.Int()))
		}
	}
	if err := checkTexts(names); err != nil {
		return badRule("Enum: %w", err)
	}
	c.doc = "one of " + listed(names)
	c.message, c.distinct = "must be "+c.doc, identity(permitted)
	c.keywords = schemaNode{"enum": permitted}
	c.cel = func(_ *celEnv, v string) string { return v + " in [" + strings.Join(literals, ", ") + "]" }
	c.test = func(v any, s site) field.ErrorList {
		if slices.Contains(permitted, v) {
			return nil
		}
		err := field.NotSupported(s.path, shown(v), []string(nil))
		err.Detail = c.message
		return field.ErrorList{err}
	}
	return newRule(c)
}

// listed returns names for a message, on one line and of bounded length.
func listed(names []string) string {
	const most = 32
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		if quoted := fmt.Sprintf("%q", clip(name)); name == "" || strings.ContainsAny(quoted, `\ ,`) {
			parts = append(parts, quoted)
		} else {
			parts = append(parts, clip(name))
		}
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}

// NotReserved refuses a string that starts with one of prefixes, in any ASCII case.
func NotReserved(prefixes ...string) Rule {
	if err := checkTexts(prefixes); err != nil {
		return badRule("NotReserved: %w", err)
	}
	if slices.Contains(prefixes, "") {
		return badRule("NotReserved: an empty prefix would refuse everything")
	}
	lower := make([]string, len(prefixes))
	size := 0
	for i, prefix := range prefixes {
		lower[i], size = lowerASCII(prefix), size+len(prefix)
	}
	message := "must not start with a reserved prefix (" + listed(prefixes) + "); use a prefix of your own"
	return newRule(check{
		shape: aString, doc: "no prefix " + listed(prefixes), message: message, distinct: identity(lower),
		cost: func(chars int) int { return len(lower)*(chars/5+15) + size + 20 },
		test: func(v any, s site) field.ErrorList {
			value := lowerASCII(v.(string))
			if slices.ContainsFunc(lower, func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
				return s.invalid(v, message)
			}
			return nil
		},
		cel: func(_ *celEnv, v string) string {
			tests := make([]string, len(lower))
			for i, prefix := range lower {
				tests[i] = "!" + v + ".lowerAscii().startsWith(" + quote(prefix) + ")"
			}
			return strings.Join(tests, " && ")
		},
	})
}
