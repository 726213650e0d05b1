package validate

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Rule says what a value must be. It checks the value in Go, and describes
// itself to the API server and to people. A Rule is immutable, and the zero Rule
// asks for nothing.
//
// A missing or null value passes every rule but [Required]. A Rule made from
// bad arguments keeps the error, which [Declare] and [Rule.Check] report.
type Rule struct {
	checks   []check
	required bool    // of the value itself; At turns it into a check on the parent
	waiver   *waiver // the value is declared to have no rule
	err      error
}

// A check is one condition, in the language of each layer.
type check struct {
	at      path   // of the values that it judges
	shape   shape  // a value of another shape is an error before test sees it
	doc     string // for the page: "at most 63 characters"
	message string // for a refusal: "must be at most 63 characters"

	test     func(v any, s site) field.ErrorList
	cel      func(env *celEnv, v string) string // a condition on the expression v; nil for none
	keywords schemaNode                         // the same condition in OpenAPI; nil for none
	gap      string                             // why admission is less strict than the controller

	// cost bounds the cost of cel for a string of that many characters, or a
	// collection of that many items. Nil stands for patternCost.
	cost func(size int) int

	// alsoReads returns what the test sees of an object beyond its members. The CEL must not see it.
	alsoReads func(v any) any

	limit     int      // the greatest size that passes, if the check bounds it
	fallback  bool     // the limit is a rule's default, which Length replaces
	first     bool     // if it fails, the value's other errors are noise
	members   []string // the only members of an object that it reads, if set
	demands   string   // the member whose presence it asks for, if any
	refers    []string // members that the CRD must have
	notInCRD  bool     // the API server cannot estimate the cost of cel, it may end in an error, or it holds an admin's settings
	optional  bool     // the CRD need not have the field
	secret    bool     // the value may hold a password, so no message quotes it
	unique    bool     // it is never taken for a repeat of another check
	foreign   bool     // test and cel are the caller's own
	noRepeats bool     // it asks that items differ, in the members that refers names
	distinct  string   // what tells it from another check with the same words
}

// rechecked reports whether the check applies to every item of a list that has
// changed. The API server treats OpenAPI bounds so, and all layers must agree.
func (c *check) rechecked() bool { return c.keywords != nil || c.demands != "" }

// A site is the place of a value.
type site struct {
	path      *field.Path
	namespace string
}

func (s site) invalid(v any, detail string) field.ErrorList {
	return field.ErrorList{field.Invalid(s.path, shown(v), detail)}
}

// shown returns what an error may show of a value.
func shown(v any) any {
	switch v := v.(type) {
	case string:
		return clip(v)
	case int64, float64, bool:
		return v
	}
	return field.OmitValueType{}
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
func Each(rules ...Rule) Rule { return All(rules...).under(eachItem) }

// Keys applies rules to each key of a map.
func Keys(rules ...Rule) Rule {
	r := All(rules...)
	for _, c := range r.checks {
		if len(c.at) > 0 || c.shape&aString == 0 {
			return badRule("Keys: %q is not a rule for a string", c.doc)
		}
	}
	return r.under(eachKey)
}

// Values applies rules to each value of a map.
func Values(rules ...Rule) Rule { return All(rules...).under(eachValue) }

// At applies rules to one field of an object. It builds a rule for a type that
// several resources share.
func At(name string, rules ...Rule) Rule {
	if err := checkFieldName(name); err != nil {
		return badRule("At: %w", err)
	}
	return All(rules...).under(name)
}

// under returns r as a rule on the value that holds r's value.
func (r Rule) under(step string) Rule {
	out := Rule{err: r.err}
	if r.required && !isCollection(step) {
		out.checks = append(out.checks, presence(step))
	}
	for _, c := range r.checks {
		c.at = path{step}.with(c.at...)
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
	v, err := plain(value)
	if err = errors.Join(r.err, err); err != nil {
		return field.ErrorList{field.InternalError(at, err)}
	}
	if v == nil && r.required {
		return field.ErrorList{field.Required(at, "")}
	}
	return run(settle(r.checks), v, nil, site{path: at})
}

// settle drops the checks that are there twice, and the default limits that a
// declared one replaces. If one check takes a value for secret, all do.
func settle(checks []check) []check {
	var out []check
	for _, c := range checks {
		replaces := func(o check) bool { return o.limit > 0 && !o.fallback && slices.Equal(o.at, c.at) }
		repeats := func(o check) bool {
			return !c.unique && o.message == c.message && o.distinct == c.distinct && slices.Equal(o.at, c.at)
		}
		if c.fallback && slices.ContainsFunc(checks, replaces) || slices.ContainsFunc(out, repeats) {
			continue
		}
		if !c.secret && slices.ContainsFunc(checks, func(o check) bool { return o.secret && slices.Equal(o.at, c.at) }) {
			c = discreet(c)
		}
		out = append(out, c)
	}
	return out
}
