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

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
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
		lower[i] = host.LowerASCII(prefix)
	}
	message := "must not start with a reserved prefix (" + joinNames(prefixes) + "); use a prefix of your own"
	return newRule(check{
		types: jsonvalue.String,
		text:  checkText{summary: "no prefix " + joinNames(prefixes), message: message, arguments: jsonvalue.Key(lower)},
		validate: func(v any, at location) field.ErrorList {
			value := host.LowerASCII(v.(string))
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

// Enum asks for one of values, which are strings or integers.
func Enum[T ~string | ~int | ~int32 | ~int64](values ...T) Rule {
	c := check{types: jsonvalue.Integer}
	var permitted []any
	var names, literals []string
	for _, value := range values {
		if v := reflect.ValueOf(value); v.Kind() == reflect.String {
			c.types = jsonvalue.String
			c.limit.max = max(c.limit.max, utf8.RuneCountInString(v.String()))
			permitted, names, literals = append(permitted, v.String()), append(names, v.String()), append(literals, celexpr.Quote(v.String()))
		} else {
			permitted, names, literals = append(permitted, v.Int()), append(names, celexpr.Int(v.Int())), append(literals, celexpr.Int(v.Int()))
		}
	}
	if err := checkStrings(names); err != nil {
		return badRule("Enum: %w", err)
	}
	summary := "one of " + joinNames(names)
	c.text = checkText{summary: summary, message: "must be " + summary, arguments: jsonvalue.Key(permitted)}
	c.validate = func(v any, at location) field.ErrorList {
		if slices.Contains(permitted, v) {
			return nil
		}
		err := field.NotSupported(at.path, quotable(v), []string(nil))
		err.Detail = c.text.message
		return field.ErrorList{err}
	}
	c.cel = simpleCEL(len(values)+20, func(v string) string { return v + " in [" + strings.Join(literals, ", ") + "]" })
	c.crd.keywords = crdschema.Node{"enum": permitted}
	return newRule(c)
}

// Range asks for an integer from least to most.
func Range(least, most int64) Rule {
	if least > most {
		return badRule("Range(%d, %d): the limits are not in order", least, most)
	}
	summary := fmt.Sprintf("an integer from %d to %d", least, most)
	c := check{
		types: jsonvalue.Integer,
		text:  checkText{summary: summary, message: "must be " + summary},
		validate: func(v any, at location) field.ErrorList {
			if n := v.(int64); n < least || n > most {
				return at.invalid(v, "must be "+summary)
			}
			return nil
		},
		cel: simpleCEL(20, func(v string) string { return celInteger(v, least, most) }),
	}
	// A CRD holds its limits as float64, which would round a larger one.
	if least >= -1<<53 && most <= 1<<53 {
		c.crd.keywords = crdschema.Node{"minimum": least, "maximum": most}
	}
	return newRule(c)
}

// celInteger returns the condition that the number v is an integer from least to
// most. The API server takes 530000.0000000001 for an integer and stores it as it
// is, and then no typed client can list the resource.
func celInteger(v string, least, most int64) string {
	return fmt.Sprintf("%s >= %d && %[1]s <= %[3]d && %[1]s == int(%[1]s)", v, least, most)
}

// Bool asks for true or false. Use it to declare that both values are safe.
func Bool() Rule {
	return newRule(typeCheck(jsonvalue.Boolean, "bool", checkText{summary: "true or false", message: "must be true or false"}))
}

// typeCheck accepts every value of one type.
func typeCheck(types jsonvalue.Type, celType string, text checkText) check {
	return check{
		types:    types,
		text:     text,
		validate: func(any, location) field.ErrorList { return nil },
		cel:      simpleCEL(10, func(v string) string { return "type(" + v + ") == " + celType }),
		crd:      crdConstraint{keywords: crdschema.Node{}}, // the field's type in the CRD enforces it
	}
}

// MaxItems limits the items of a list or the entries of a map. An admission
// policy needs it wherever the items have rules, to stay within its cost limit.
func MaxItems(most int) Rule {
	if most < 1 {
		return badRule("MaxItems(%d): the limit must be at least 1", most)
	}
	summary := fmt.Sprintf("at most %d items", most)
	return newRule(check{
		types: jsonvalue.List | jsonvalue.Object,
		text:  checkText{summary: summary, message: "must have " + summary},
		validate: func(v any, at location) field.ErrorList {
			list, _ := v.([]any)
			entries, _ := v.(map[string]any)
			if n := len(list) + len(entries); n > most {
				return field.ErrorList{field.TooMany(at.path, n, most)}
			}
			return nil
		},
		cel:   simpleCEL(10, func(v string) string { return fmt.Sprintf("size(%s) <= %d", v, most) }),
		crd:   crdConstraint{keywords: crdschema.Node{"maxItems": int64(most), "maxProperties": int64(most)}},
		limit: sizeLimit{max: most},
	})
}

// Unique asks that no two items of a list agree in all of the fields named by
// keys. Without keys it compares whole items. It is a rule on the list, so any
// change to the list has it checked again.
func Unique(keys ...string) Rule {
	keys = slices.Clone(keys)
	summary := "no item twice"
	if len(keys) > 0 {
		summary = "no two items with the same " + strings.Join(keys, " and ")
	}
	for _, key := range keys {
		if err := fieldpath.CheckName(key); err != nil {
			return badRule("Unique: %w", err)
		}
	}
	return newRule(check{
		kind:     uniqueItems,
		types:    jsonvalue.List,
		text:     checkText{summary: summary, message: "must have " + summary + "; remove the repeat"},
		validate: func(v any, at location) field.ErrorList { return findRepeats(v.([]any), keys, at.path, summary) },
		cel: celCondition{
			write: func(_ *celEnv, v string) string { return celUnique(v, keys) },
			cost:  func(n int) int { return n*n*(8+len(keys)/10) + n*(stepCost+10*len(keys)) },
		},
		crd:    crdConstraint{excluded: true},
		inputs: checkInputs{fields: keys},
	})
}

func findRepeats(items []any, keys []string, at *field.Path, summary string) (errs field.ErrorList) {
	firstIndex := map[string]int{}
	for i, item := range items {
		id := jsonvalue.Key(comparedFields(item, keys))
		first, seen := firstIndex[id]
		if !seen {
			firstIndex[id] = i
			continue
		}
		err := field.Duplicate(at.Index(i), quotable(item))
		if mayHoldSecret(item) {
			err.BadValue = field.OmitValueType{}
		}
		err.Detail = fmt.Sprintf("repeats item %d; the list must have %s", first, summary)
		errs = append(errs, err)
	}
	return errs
}

func comparedFields(item any, keys []string) any {
	if len(keys) == 0 {
		return item
	}
	values := make([]any, len(keys))
	for i, name := range keys {
		values[i] = jsonvalue.Get(item, name)
	}
	return values
}

func celUnique(v string, keys []string) string {
	// Lists are compared at a fixed cost, however long the strings in them.
	compared := "[item]"
	if len(keys) > 0 {
		compared = celexpr.List(keys, func(key string) string { return celexpr.Get("item", key) })
	}
	return celexpr.Let("keys", v+".map(item, "+compared+")", "keys.all(a, keys.exists_one(b, a == b))")
}
