package validate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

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
