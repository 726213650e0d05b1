package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

const requiredSummary = "required"

// Required asks that a field be there whenever the object around it is, and
// that it not be an empty string or an empty list. 0 and false are values.
func Required() Rule {
	const message = "must not be empty"
	return Rule{required: true, checks: []check{{
		types: jsonvalue.Any,
		text:  checkText{summary: requiredSummary, message: message, hidesOtherErrors: true},
		validate: func(v any, at location) field.ErrorList {
			if jsonvalue.IsEmpty(v) {
				return field.ErrorList{field.Required(at.path, message)}
			}
			return nil
		},
		cel: simpleCEL(60, func(v string) string { return "!(" + v + " in [dyn(''), dyn([])])" }),
		crd: crdConstraint{keywords: crdschema.Node{"minLength": int64(1), "minItems": int64(1)}},
	}}}
}

// presenceCheck is the half of Required that is a check on the object around the field.
func presenceCheck(name string) check {
	return check{
		kind:  requiredField,
		types: jsonvalue.Object,
		text:  checkText{summary: name + " is present", message: "must have the field " + name},
		validate: func(v any, at location) field.ErrorList {
			if jsonvalue.Get(v, name) == nil {
				return field.ErrorList{field.Required(at.path.Child(name), "")}
			}
			return nil
		},
		cel:    simpleCEL(20, func(v string) string { return celexpr.Get(v, name) + " != null" }),
		inputs: checkInputs{fields: []string{name}},
	}
}

// Forbidden asks that a field not be set. Use it for a field that leads to a
// destination where admission cannot see it, such as a reference to a Secret.
// An empty string or list counts as not set; 0, false and {} are values.
func Forbidden() Rule {
	const message = "must not be set; remove it"
	return newRule(check{
		kind:  forbiddenCheck,
		types: jsonvalue.Any,
		text:  checkText{summary: "must not be set", message: message, hidesOtherErrors: true},
		validate: func(v any, at location) field.ErrorList {
			if jsonvalue.IsEmpty(v) {
				return nil
			}
			return field.ErrorList{field.Forbidden(at.path, message)}
		},
		cel: simpleCEL(60, celexpr.IsEmpty),
		crd: crdConstraint{excluded: true},
	})
}

// ExactlyOneOf is a rule on an object: one of the choices is set, and no other.
// A choice is the name of a field, or several names joined by "+" that must be
// set together. An empty string or list counts as not set.
//
//	ExactlyOneOf("cron", "daysOfWeek+hoursOfDay")
func ExactlyOneOf(choices ...string) Rule {
	var groups [][]string
	var names []string
	for _, choice := range choices {
		group := strings.Split(choice, "+")
		for _, name := range group {
			if err := fieldpath.CheckName(name); err != nil {
				return badRule("ExactlyOneOf: %w", err)
			}
			if slices.Contains(names, name) {
				return badRule("ExactlyOneOf: %s is named twice", name)
			}
			names = append(names, name)
		}
		groups = append(groups, group)
	}
	if len(groups) < 2 {
		return badRule("ExactlyOneOf: give at least two choices")
	}
	summary := "exactly one of " + strings.ReplaceAll(strings.Join(choices, ", or "), "+", " with ")
	if len(names) == 2 {
		summary = "exactly one of " + names[0] + " and " + names[1]
	}
	return newRule(exactlyOneCheck(groups, names, summary))
}

// exactlyOneCheck asks that, of the fields in names, those that are set make up one of the groups.
func exactlyOneCheck(groups [][]string, names []string, summary string) check {
	message := "must have " + summary
	return check{
		types: jsonvalue.Object,
		text:  checkText{summary: summary, message: message},
		validate: func(v any, at location) field.ErrorList {
			set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return jsonvalue.IsEmpty(jsonvalue.Get(v, name)) })
			switch {
			case len(set) == 0:
				return field.ErrorList{field.Required(at.path, message)}
			case !slices.ContainsFunc(groups, func(group []string) bool { return slices.Equal(group, set) }):
				return at.invalid(v, fmt.Sprintf("%s; it has %s", message, strings.Join(set, ", ")))
			}
			return nil
		},
		cel: celCondition{
			write: func(env *celEnv, v string) string {
				set := celexpr.List(names, func(name string) string { return env.isSet(v, name) })
				return set + " in " + celexpr.List(groups, func(group []string) string {
					return celexpr.List(names, func(name string) string { return fmt.Sprint(slices.Contains(group, name)) })
				})
			},
			cost: fixedCost(60 * len(names) * len(groups)),
		},
		inputs: checkInputs{fields: names},
	}
}

// A waiver is the declared reason why a field has no rule.
type waiver struct{ status, reason string }

// PassThrough declares that a field, with all that is inside it, is handed on
// unread to something that validates it. reason says what that is.
func PassThrough(reason string) Rule { return newWaiver("PassThrough", statusPassThrough, reason) }

// Unchecked declares that a field, with all that is inside it, needs no rule.
// reason says why no value can do harm.
func Unchecked(reason string) Rule { return newWaiver("Unchecked", statusUnchecked, reason) }

func newWaiver(name, status, reason string) Rule {
	if strings.TrimSpace(reason) == "" {
		return badRule("%s: give the reason", name)
	}
	return Rule{waiver: &waiver{status, reason}}
}

var errImmutableElement = errors.New("an update has no way to pair the elements of a list or a map with the old ones; make the whole list or map Immutable")

// Immutable refuses an update that sets, changes or removes a field, also by
// adding or removing an object around it. An empty string or list counts as not
// set. Every new object passes. The path cannot have "[]" or "{}" in it.
func Immutable() Rule {
	return newRule(check{
		kind:  immutableCheck,
		types: jsonvalue.Any,
		text:  checkText{summary: "immutable", message: "cannot be changed after the object is created; create a new object"},
		cel: simpleCEL(60, func(pair string) string {
			// Lists are compared at a fixed cost, however long the strings in them.
			return fmt.Sprintf("[%s[0]] == [%[1]s[1]] || %[1]s.all(v, %s)", pair, celexpr.IsEmpty("v"))
		}),
		crd: crdConstraint{excluded: true},
	})
}

// checkUnchanged applies an [Immutable] check to an object and its old version, which is nil on creation.
func checkUnchanged(c *check, object, old any, at *field.Path) field.ErrorList {
	now, before := jsonvalue.Get(object, c.path...), jsonvalue.Get(old, c.path...)
	if old == nil || jsonvalue.Equal(now, before) || jsonvalue.IsEmpty(now) && jsonvalue.IsEmpty(before) {
		return nil
	}
	for _, step := range c.path {
		at = at.Child(step)
	}
	return field.ErrorList{field.Forbidden(at, c.text.message)}
}
