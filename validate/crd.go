package validate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// PatchCRD adds the rules to a CRD in YAML or JSON, such as controller-gen
// writes, and returns it as YAML. Lengths, ranges, enums and required fields
// become OpenAPI keywords, and other rules CEL. All else in the CRD is kept, so
// patch a fresh one when a rule changes.
//
// A CRD cannot hold every rule: it knows neither the namespace nor an
// administrator's settings, and the API server refuses CEL whose cost it cannot
// estimate. Such rules are left to the admission policy, and the page says which.
//
// A declared field that the CRD lacks, or has with another type, is an error. So
// is a bound of the CRD that a rule would loosen.
func (r *Resource) PatchCRD(crd []byte) ([]byte, error) {
	document, root, err := r.readCRD(crd)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.misfits(root)...); err != nil {
		return nil, err
	}
	var errs []error
	additions := r.planCRD(root).additions
	for _, at := range slices.Sorted(maps.Keys(additions)) {
		errs = append(errs, additions[at].apply(root.find(additions[at].at)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return yaml.Marshal(document)
}

// A crdPlan is what the rules add to a schema.
type crdPlan struct {
	additions map[string]*addition // by path
	holds     []bool               // by check: whether the CRD enforces it
	cost      int
}

// An addition is what one node of the schema gains.
type addition struct {
	at          path
	keywords    schemaNode
	required    []any
	validations []any
}

func (a *addition) apply(node schemaNode) error {
	for _, keyword := range slices.Sorted(maps.Keys(a.keywords)) {
		value := a.keywords[keyword]
		if has, ok := node[keyword]; ok && loosens(keyword, has, value) {
			return fmt.Errorf("%s: the CRD has %s: %s, which the rules would replace with %s; declare the tighter one, and remove the marker",
				a.at, keyword, clip(fmt.Sprint(has)), clip(fmt.Sprint(value)))
		}
		node[keyword] = value
	}
	for key, items := range map[string][]any{"required": a.required, validationsKey: a.validations} {
		for _, item := range items {
			if !contains(node.list(key), item) {
				node[key] = append(node.list(key), item)
			}
		}
	}
	return nil
}

// loosens reports whether a keyword may accept more with the value next than with has.
func loosens(keyword string, has, next any) bool {
	number := func(v any) float64 {
		whole, _ := v.(int64)
		fraction, _ := v.(float64)
		return float64(whole) + fraction
	}
	switch keyword[:3] {
	case "min":
		return number(next) < number(has)
	case "max":
		return number(next) > number(has)
	}
	if values, isEnum := has.([]any); isEnum {
		more, _ := next.([]any)
		return slices.ContainsFunc(more, func(v any) bool { return !contains(values, v) })
	}
	return !equal(has, next)
}

func contains(list []any, v any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return equal(item, v) })
}

func (p *crdPlan) at(at path) *addition {
	a := p.additions[at.String()]
	if a == nil {
		a = &addition{at: at, keywords: schemaNode{}}
		p.additions[at.String()] = a
	}
	return a
}

func (r *Resource) planCRD(root schemaNode) *crdPlan {
	plan := &crdPlan{additions: map[string]*addition{}, holds: make([]bool, len(r.checks))}
	for i := range r.checks {
		c := &r.checks[i]
		node := root.find(c.at)
		switch {
		case node == nil || c.notInCRD || c.at.hasPrefix(path{"metadata"}):
		case c.demands != "":
			if plan.holds[i] = node.child(c.demands) != nil; plan.holds[i] {
				plan.at(c.at).required = append(plan.at(c.at).required, c.demands)
			}
		case c.keywords != nil && !slices.Contains(c.at, eachKey):
			plan.holds[i] = plan.addKeywords(c, node)
		case c.cel != nil && node.isText() && node.shape() != anything && !node.isOpen():
			plan.holds[i] = r.addValidation(plan, c, root)
		}
	}
	return plan
}

// addKeywords keeps the tighter of two bounds. It reports false if the node has
// another pattern or enum already, since it can have only one.
func (p *crdPlan) addKeywords(c *check, node schemaNode) bool {
	held := true
	keywords := p.at(c.at).keywords
	for keyword, value := range c.keywords {
		earlier, taken := keywords[keyword]
		switch {
		case node.shape()&keywordShapes[keyword] == 0:
		case !taken:
			keywords[keyword] = value
		case keyword[:3] == "min":
			keywords[keyword] = max(earlier.(int64), value.(int64))
		case keyword[:3] == "max":
			keywords[keyword] = min(earlier.(int64), value.(int64))
		default:
			held = held && equal(earlier, value)
		}
	}
	return held
}

// addValidation adds the CEL of c, if the API server will accept its cost.
func (r *Resource) addValidation(plan *crdPlan, c *check, root schemaNode) bool {
	// The API server compares an update with the old object down to the first list.
	owner, rest := c.at, path(nil)
	if i := slices.IndexFunc(c.at, func(step string) bool { return step == eachItem || step == eachKey }); i >= 0 {
		owner, rest = c.at[:i], c.at[i:]
	}
	if len(rest) > 0 && (c.foreign || len(rest) > 1 && slices.ContainsFunc(rest[1:], isCollection)) {
		return false // the estimate would lose the size of the value
	}

	env := &celEnv{node: root.find(c.at)}
	var condition, spared string
	extra := 0
	switch {
	case len(rest) == 0:
		condition = r.errorFree(c, env.node, c.cel(env, "self"))
	case len(rest) == 1:
		if !env.node.isComparable() {
			return false
		}
		condition, spared = c.cel(env, "x"), "x in oldSelf"
	default:
		// Only the one field is compared, since whole items may not be comparable.
		item, present := fieldOf("x", rest[1:])
		old, wasPresent := fieldOf("old", rest[1:])
		condition = "!(" + present + ") || " + c.cel(env, item)
		spared = fmt.Sprintf("oldSelf.exists(old, %s && %s == %s)", wasPresent, old, item)
		count, _ := r.limit(owner)
		size, bounded := r.limit(c.at)
		if !bounded && c.shape != anInteger || slices.ContainsFunc(owner, isCollection) {
			return false
		}
		extra = min(count, maxExpressionCost) * min(count, maxExpressionCost) * (size/10 + 6*len(rest))
	}
	// The estimate takes a character for four bytes, and counts both rules below.
	// That makes it up to eight times this cost, against limits ten times as high.
	cost, err := r.cost(c, condition)
	if cost += extra; err != nil || cost > maxExpressionCost || plan.cost+cost > maxTotalCost || len(condition+spared) > maxExpression-100 {
		return false
	}
	plan.cost += cost

	a := plan.at(owner)
	if len(rest) == 0 {
		a.validations = append(a.validations, map[string]any{"rule": condition, "message": c.message})
		return true
	}
	message := "each item " + c.message
	if rest[0] == eachKey {
		message = "each key " + c.message
	} else if len(rest) > 1 {
		message = fmt.Sprintf("each item's %s %s", rest[1:], c.message)
	}
	// One rule is for a new list and one for an update, which spares the old items.
	// A single rule would need oldSelf.value(), whose size has no estimate.
	a.validations = append(a.validations,
		map[string]any{"rule": "oldSelf.hasValue() || self.all(x, " + condition + ")", "message": message, "optionalOldSelf": true},
		map[string]any{"rule": "self == oldSelf || self.all(x, " + condition + " || " + spared + ")", "message": message})
	return true
}

// errorFree returns the condition of c on self, made to give an answer for a value
// from before the rules. The API server forgives an unchanged value a rule that
// is false, but not one that ends in an error, which would hold a finalizer for ever.
func (r *Resource) errorFree(c *check, node schemaNode, condition string) string {
	enclosed := "(" + condition + ")"
	if c.foreign && strings.Contains(condition, "//") {
		enclosed = "(" + condition + "\n)" // ends a comment
	}

	// A value far over its limit would exceed the cost limit.
	if limit, ok := r.limit(c.at); ok && (node.shape() == aString || node.shape() == aList) {
		if short := fmt.Sprintf("size(self) <= %d && ", limit); c.foreign || !strings.HasPrefix(condition, short) {
			return short + enclosed
		}
	}

	// The caller's CEL may read a required field without has().
	var missing []string
	for _, other := range r.checks {
		if !c.foreign || other.demands == "" || !other.at.hasPrefix(c.at) {
			continue
		}
		within := other.at[len(c.at):]
		required := within.with(other.demands)
		if slices.ContainsFunc(within, isCollection) || node.find(required) == nil || !strings.Contains(condition, escapeName(other.demands)) {
			continue
		}
		object, present := fieldOf("self", within)
		missing = append(missing, strings.TrimPrefix(present+" && !has("+object+"."+escapeName(other.demands)+")", " && "))
	}
	if len(missing) == 0 {
		return condition
	}
	return strings.Join(append(missing, enclosed), " || ")
}

// fieldOf returns the field of v at names, and the condition that it is there.
func fieldOf(v string, names path) (field, present string) {
	var tests []string
	for _, name := range names {
		v += "." + escapeName(name)
		tests = append(tests, "has("+v+")")
	}
	return v, strings.Join(tests, " && ")
}
