package validate

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A Rule says what a value must be. It checks the value in Go, and describes
// itself to the API server and to people. A Rule is immutable, and the zero Rule
// accepts everything.
//
// A missing or null value passes every rule but [Required] and [Immutable]. A Rule
// made from bad arguments keeps the error, which [Declare] and [Rule.Check] report.
type Rule struct {
	checks   []check
	required bool    // the value must be present; nestUnder turns this into a check on the parent
	waiver   *waiver // the value is declared to need no rule
	err      error
}

func newRule(checks ...check) Rule { return Rule{checks: checks} }

func badRule(format string, args ...any) Rule { return Rule{err: fmt.Errorf(format, args...)} }

// All is the rule that all of rules hold.
func All(rules ...Rule) Rule {
	var all Rule
	for _, r := range rules {
		all.checks = append(all.checks, r.checks...)
		all.required = all.required || r.required
		all.err = errors.Join(all.err, r.err)
		if r.waiver != nil {
			all.waiver = r.waiver
		}
	}
	return all
}

// Each applies rules to each item of a list.
func Each(rules ...Rule) Rule { return All(rules...).nestUnder(fieldpath.EachItem) }

// Keys applies rules to each key of a map.
func Keys(rules ...Rule) Rule {
	r := All(rules...)
	for _, c := range r.checks {
		if len(c.path) > 0 || c.types&jsonvalue.String == 0 {
			return badRule("Keys: %q is not a rule for a string", c.text.summary)
		}
	}
	return r.nestUnder(fieldpath.EachKey)
}

// Values applies rules to each value of a map.
func Values(rules ...Rule) Rule { return All(rules...).nestUnder(fieldpath.EachValue) }

// At applies rules to one field of an object, or to one key of a map. It builds
// a rule for a type that several resources share.
func At(name string, rules ...Rule) Rule {
	if err := fieldpath.CheckName(name); err != nil {
		return badRule("At: %w", err)
	}
	return All(rules...).nestUnder(name)
}

// nestUnder returns r as a rule on the object or collection that holds r's value at step.
func (r Rule) nestUnder(step string) Rule {
	out := Rule{err: r.err}
	if r.required && !fieldpath.IsCollection(step) {
		out.checks = append(out.checks, presenceCheck(step))
	}
	for _, c := range r.checks {
		if c.kind == immutableCheck && fieldpath.IsCollection(step) {
			out.err = errors.Join(out.err, errImmutableElement)
		}
		c.path = fieldpath.Path{step}.With(c.path...)
		out.checks = append(out.checks, c)
	}
	if r.waiver != nil {
		out.err = errors.Join(out.err, errors.New("PassThrough and Unchecked need a Field of their own"))
	}
	return out
}

// Check returns every error of value, which is anything that has a JSON form.
// The value has no namespace, so [PerNamespace] and the scopes of a policy
// grant it nothing; [Resource.Check] reads the namespace of an object.
func (r Rule) Check(at *field.Path, value any) field.ErrorList {
	v, err := jsonvalue.Normalize(value)
	if err = errors.Join(r.err, err); err != nil {
		return field.ErrorList{field.InternalError(at, err)}
	}
	if v == nil && r.required {
		return field.ErrorList{field.Required(at, "")}
	}
	return runChecks(mergeChecks(r.checks), v, nil, location{path: at})
}
