package validate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const requiredDoc = "required"

// Required asks that a field be there whenever the object around it is, and
// that it not be an empty string or an empty list. 0 and false are values.
func Required() Rule {
	const message = "must not be empty"
	return Rule{required: true, checks: []check{{
		shape: anything, doc: requiredDoc, message: message, first: true, cost: flatCost(60),
		keywords: schemaNode{"minLength": int64(1), "minItems": int64(1)},
		cel:      func(_ *celEnv, v string) string { return "!(" + v + " in [dyn(''), dyn([])])" },
		test: func(v any, s site) field.ErrorList {
			if isEmpty(v) {
				return field.ErrorList{field.Required(s.path, message)}
			}
			return nil
		},
	}}}
}

// presence is the half of Required that is a check on the object around the field.
func presence(name string) check {
	return check{
		shape: anObject, doc: name + " is present", message: "must have the field " + name, demands: name, cost: flatCost(20),
		cel: func(_ *celEnv, v string) string { return optional(v, name) + ".orValue(dyn(null)) != null" },
		test: func(v any, s site) field.ErrorList {
			if member(v, name) == nil {
				return field.ErrorList{field.Required(s.path.Child(name), "")}
			}
			return nil
		},
	}
}

// ExactlyOneOf is a rule on an object: one of the choices is set, and no other.
// A choice is the name of a field, or several names joined by "+" that must be
// set together. An empty string or list counts as not set.
//
//	ExactlyOneOf("cron", "daysOfWeek+hoursOfDay")
func ExactlyOneOf(choices ...string) Rule {
	var groups [][]string
	var names, described []string
	for _, choice := range choices {
		group := strings.Split(choice, "+")
		for _, name := range group {
			if err := checkFieldName(name); err != nil {
				return badRule("ExactlyOneOf: %w", err)
			}
			if slices.Contains(names, name) {
				return badRule("ExactlyOneOf: %s is named twice", name)
			}
			names = append(names, name)
		}
		groups, described = append(groups, group), append(described, strings.Join(group, " with "))
	}
	if len(groups) < 2 {
		return badRule("ExactlyOneOf: give at least two choices")
	}
	doc := "exactly one of " + strings.Join(described, ", or ")
	if len(groups) == 2 && len(names) == 2 {
		doc = "exactly one of " + names[0] + " and " + names[1]
	}
	message := "must have " + doc

	return newRule(check{
		shape: anObject, doc: doc, message: message, refers: names, cost: flatCost(60 * len(names) * len(groups)),
		test: func(v any, s site) field.ErrorList {
			set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isEmpty(member(v, name)) })
			switch {
			case len(set) == 0:
				return field.ErrorList{field.Required(s.path, message)}
			case !slices.ContainsFunc(groups, func(group []string) bool { return slices.Equal(group, set) }):
				return s.invalid(v, fmt.Sprintf("%s; it has %s", message, strings.Join(set, ", ")))
			}
			return nil
		},
		cel: func(env *celEnv, v string) string {
			state := celList(names, func(name string) string { return env.isSet(v, name) })
			return state + " in " + celList(groups, func(group []string) string {
				return celList(names, func(name string) string { return fmt.Sprint(slices.Contains(group, name)) })
			})
		},
	})
}

// A waiver is the declared reason why a field has no rule.
type waiver struct{ status, reason string }

// PassThrough declares that a field, with all that is inside it, is handed on
// unread to something that validates it. reason says what that is.
func PassThrough(reason string) Rule { return waive("PassThrough", statusPassThrough, reason) }

// Unchecked declares that a field, with all that is inside it, needs no rule.
// reason says why no value can do harm.
func Unchecked(reason string) Rule { return waive("Unchecked", statusUnchecked, reason) }

func waive(name, status, reason string) Rule {
	if strings.TrimSpace(reason) == "" {
		return badRule("%s: give the reason", name)
	}
	return Rule{waiver: &waiver{status, reason}}
}
