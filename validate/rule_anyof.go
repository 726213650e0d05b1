package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// AnyOf asks that a value pass at least one of the alternatives. Use [All] for an
// alternative of several rules, and [At] for one on the fields of an object:
//
//	AnyOf(Enum("auto"), IP(), CIDR())
//	AnyOf(At("url", Required()), At("secretName", Required()))
//
// Each alternative keeps its own default length. [Each], [Keys], [Values],
// [Immutable] and the value's own [Required] go outside AnyOf.
func AnyOf(alternatives ...Rule) Rule {
	if len(alternatives) < 2 {
		return badRule("AnyOf: give at least two alternatives")
	}
	choices := make([]alternative, len(alternatives))
	for i, rule := range alternatives {
		var err error
		if choices[i], err = newAlternative(rule); err != nil {
			return badRule("AnyOf: alternative %d: %w", i+1, err)
		}
	}
	c, err := describeAlternatives(choices)
	if err != nil {
		return badRule("AnyOf: %w", err)
	}

	message := c.text.message
	c.validate = func(v any, at location) field.ErrorList {
		if slices.ContainsFunc(choices, func(a alternative) bool { return a.accepts(v, at) }) {
			return nil
		}
		return at.invalid(v, message)
	}
	c.cel.write = func(env *celEnv, v string) string {
		conditions := make([]string, len(choices))
		for i, a := range choices {
			conditions[i] = a.cel(env, v)
		}
		return strings.Join(conditions, " || ")
	}
	c.cel.cost = func(size int) (cost int) {
		for _, a := range choices {
			cost += a.cost(size)
		}
		return cost
	}
	if c.text.redactValue {
		c = redacted(c)
	}
	return newRule(c)
}

// describeAlternatives returns a check with all that follows from the checks of the choices, but no functions.
func describeAlternatives(choices []alternative) (check, error) {
	c := check{text: checkText{opaqueArguments: true}, crd: crdConstraint{excluded: true}}
	var summaries, looserReasons []string
	for _, a := range choices {
		c.types |= a.types()
		summaries = append(summaries, a.summary())
		for _, inner := range a {
			c.text.redactValue = c.text.redactValue || inner.text.redactValue
			c.inputs.paths = append(c.inputs.paths, inner.readPaths()...)
			if reason := inner.cel.looserReason; reason != "" && !slices.Contains(looserReasons, reason) {
				looserReasons = append(looserReasons, reason)
			}
			if sibling := inner.inputs.sibling; sibling != "" {
				if len(inner.path) > 0 || c.inputs.sibling != "" && c.inputs.sibling != sibling {
					return check{}, errors.New("the alternatives can have only one PortField, and only for the value itself")
				}
				c.inputs.sibling = sibling
			}
		}
	}
	c.text.summary = "either " + strings.Join(summaries, " or ")
	c.text.message = "must be " + c.text.summary
	c.cel.looserReason = strings.Join(looserReasons, "; ")
	return c, nil
}

// An alternative is the checks of one choice of [AnyOf]. Its size limits come
// first, so that CEL does not run the other checks on a longer value.
type alternative []check

func newAlternative(rule Rule) (alternative, error) {
	isUnsupported := func(c check) bool { return c.path.HasCollection() || c.kind == immutableCheck }
	switch {
	case rule.err != nil:
		return nil, rule.err
	case len(rule.checks) == 0:
		return nil, errors.New("it has no rule, so everything would pass")
	case rule.required || rule.waiver != nil || slices.ContainsFunc(rule.checks, isUnsupported):
		return nil, errors.New("put Each, Keys, Values, Immutable, Required, PassThrough and Unchecked outside AnyOf")
	}
	var limits, others alternative
	for _, c := range mergeChecks(rule.checks) {
		if c.limit.max > 0 {
			limits = append(limits, c)
		} else {
			others = append(others, c)
		}
	}
	return append(limits, others...), nil
}

// types returns the types of value that can pass.
func (a alternative) types() jsonvalue.Type {
	types := jsonvalue.Any
	for _, c := range a {
		if len(c.path) > 0 {
			types &= jsonvalue.Object
		} else {
			types &= c.types
		}
	}
	return types
}

func (a alternative) summary() string {
	var parts []string
	for _, c := range a {
		switch {
		case c.limit.isDefault || c.text.summary == requiredSummary:
		case len(c.path) > 0:
			parts = append(parts, c.path.String()+": "+c.text.summary)
		default:
			parts = append(parts, c.text.summary)
		}
	}
	return "(" + strings.Join(parts, "; ") + ")"
}

func (a alternative) accepts(v any, at location) bool {
	return len(runChecks(a, v, nil, at)) == 0
}

// cel is accepts in CEL. It tests each value's type first, since a mismatch would
// be an error that ends the whole expression, and not just this alternative.
func (a alternative) cel(env *celEnv, v string) string {
	conditions := []string{celHasType(v, a.types())}
	for _, c := range a {
		if c.cel.write != nil {
			conditions = append(conditions, "("+celWithinFields(v, c.path, func(v string) string {
				if len(c.path) == 0 {
					return c.cel.write(env, v)
				}
				return celHasType(v, c.types) + " && (" + c.cel.write(env, v) + ")"
			})+")")
		}
	}
	return strings.Join(conditions, " && ")
}

// celWithinFields returns the condition that the field of v at names is missing or passes leaf.
func celWithinFields(v string, names fieldpath.Path, leaf func(v string) string) string {
	if len(names) == 0 {
		return leaf(v)
	}
	inner := fmt.Sprint("f", len(names))
	condition := celWithinFields(inner, names[1:], leaf)
	if len(names) > 1 {
		condition = celHasType(inner, jsonvalue.Object) + " && " + condition
	}
	return celexpr.Let(inner, celexpr.Get(v, names[0]), inner+" == null || "+condition)
}

// celHasType returns the condition that v has one of types. An integer may arrive as 1.0.
func celHasType(v string, types jsonvalue.Type) string {
	if types == jsonvalue.Any {
		return "true"
	}
	tests := []string{}
	for i, name := range []string{"string", "int", "double", "bool", "list", "map"} {
		if types&(1<<i) != 0 || name == "double" && types&jsonvalue.Integer != 0 {
			tests = append(tests, "type("+v+") == "+name)
		}
	}
	if len(tests) == 0 {
		return "false"
	}
	return "(" + strings.Join(tests, " || ") + ")"
}

// cost returns an upper bound on the cost of cel, on a value of at most that size.
func (a alternative) cost(size int) int {
	cost := stepCost
	for i := range a {
		c := &a[i]
		if c.cel.write == nil {
			continue
		}
		own, _ := maxSize(a, c, c.path)
		if len(c.path) == 0 {
			own = min(own, size)
		}
		cost += c.valueCost(c.cel.write(&celEnv{}, "x"), own)
	}
	return cost
}
