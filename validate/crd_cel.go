package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A crdRule is a check as CEL for x-kubernetes-validations.
type crdRule struct {
	condition string
	wasInOld  string // in a list, the condition that the old list had the value already
	extraCost int    // of wasInOld
}

// celPatch returns the CEL rules for c, or nil if the API server would not accept them.
func (p *crdPlan) celPatch(c *check, node crdschema.Node) *nodePatch {
	if c.cel.write == nil || node.HasTypedFormat() || node.Type() == jsonvalue.Any || node.IsFreeForm() {
		return nil
	}
	// The API server compares an update with the old object only down to the first
	// list. So a check within a list goes on the list, and skips old items itself.
	owner, rest := c.path, fieldpath.Path(nil)
	if i := slices.IndexFunc(c.path, func(step string) bool { return step == fieldpath.EachItem || step == fieldpath.EachKey }); i >= 0 {
		owner, rest = c.path[:i], c.path[i:]
	}
	rule, ok := p.writeRule(c, node, owner, rest)
	if !ok || !p.spend(c, rule) {
		return nil
	}
	if len(rest) == 0 {
		return &nodePatch{path: owner, validations: []any{map[string]any{"rule": rule.condition, "message": c.text.message}}}
	}

	message := "each item " + c.text.message
	if rest[0] == fieldpath.EachKey {
		message = "each key " + c.text.message
	} else if len(rest) > 1 {
		message = fmt.Sprintf("each item's %s %s", rest[1:], c.text.message)
	}
	// One rule is for a new list, and one for an update, which skips the old items.
	// A single rule would need oldSelf.value(), whose size has no estimate.
	return &nodePatch{path: owner, validations: []any{
		map[string]any{"rule": "oldSelf.hasValue() || self.all(x, " + rule.condition + ")", "message": message, "optionalOldSelf": true},
		map[string]any{"rule": "self == oldSelf || self.all(x, " + rule.condition + " || " + rule.wasInOld + ")", "message": message},
	}}
}

// writeRule returns c as a rule on the node at owner, from which rest leads to the value.
func (p *crdPlan) writeRule(c *check, node crdschema.Node, owner, rest fieldpath.Path) (rule crdRule, ok bool) {
	env := &celEnv{node: node}
	switch {
	case len(rest) == 0:
		return crdRule{condition: p.neverFailing(c, node, c.cel.write(env, "self"))}, true
	case c.kind == customCheck || slices.ContainsFunc(rest[1:], isNotProperty):
		return crdRule{}, false // the API server's cost estimate would lose the size of the value
	case len(rest) == 1:
		return crdRule{condition: c.cel.write(env, "x"), wasInOld: "x in oldSelf"}, isComparable(node)
	}

	size, limited := maxSize(p.resource.checks, c, c.path)
	if !limited && c.types != jsonvalue.Integer || owner.HasCollection() {
		return crdRule{}, false
	}
	if !limited {
		size = 0 // an integer
	}
	count, _ := maxSize(p.resource.checks, c, owner)
	count = min(count, maxExpressionCost)
	// Only the one field is compared, since whole items may not be comparable.
	value, present := selectProperty("x", rest[1:])
	old, wasPresent := selectProperty("old", rest[1:])
	return crdRule{
		condition: "!(" + present + ") || " + c.cel.write(env, value),
		wasInOld:  fmt.Sprintf("oldSelf.exists(old, %s && %s == %s)", wasPresent, old, value),
		extraCost: count * count * (size/10 + 6*len(rest)),
	}, true
}

// spend adds the cost of rule to the plan, unless that would pass one of the API server's limits.
//
// The API server's estimate takes a character for four bytes, and counts both
// rules of a list. That makes it up to eight times our figure, against limits
// that are ten times as high.
func (p *crdPlan) spend(c *check, rule crdRule) bool {
	const wrapperLength = 100
	cost, err := p.resource.worstCost(c, rule.condition)
	cost += rule.extraCost
	if err != nil || cost > maxExpressionCost || p.cost+cost > maxTotalCost || len(rule.condition+rule.wasInOld)+wrapperLength > celexpr.MaxLength {
		return false
	}
	p.cost += cost
	return true
}

// neverFailing makes condition give true or false, and no error, on an object
// that was stored before the rules. The API server lets an unchanged value break a
// rule, but not make it end in an error, so such an object could never lose its finalizer.
func (p *crdPlan) neverFailing(c *check, node crdschema.Node, condition string) string {
	isCustom := c.kind == customCheck
	enclosed := "(" + condition + ")"
	if isCustom && strings.Contains(condition, "//") {
		enclosed = "(" + condition + "\n)" // ends a comment
	}

	// A value far over its limit would exceed the cost limit.
	if size, limited := maxSize(p.resource.checks, c, c.path); limited && (node.Type() == jsonvalue.String || node.Type() == jsonvalue.List) {
		if isShort := fmt.Sprintf("size(self) <= %d && ", size); isCustom || !strings.HasPrefix(condition, isShort) {
			return isShort + enclosed
		}
	}
	if !isCustom {
		return condition
	}
	// The caller's CEL may read a required field without has().
	if missing := p.missingRequiredFields(c, node, condition); len(missing) > 0 {
		return strings.Join(append(missing, enclosed), " || ")
	}
	return condition
}

// missingRequiredFields returns, for each required field within c's value that
// condition mentions, the CEL test that it is missing.
func (p *crdPlan) missingRequiredFields(c *check, node crdschema.Node, condition string) []string {
	var tests []string
	for _, other := range p.resource.checks {
		if other.kind != requiredField || !other.path.HasPrefix(c.path) || !other.appliesWhenever(c) {
			continue
		}
		parent, name := other.path[len(c.path):], other.requiredName()
		required := parent.With(name)
		if slices.ContainsFunc(required, isNotProperty) || node.Find(required) == nil || !strings.Contains(condition, celexpr.Property(name)) {
			continue
		}
		object, present := selectProperty("self", parent)
		tests = append(tests, strings.TrimPrefix(present+" && !has("+object+"."+celexpr.Property(name)+")", " && "))
	}
	return tests
}

// isNotProperty reports a step that selectProperty cannot take.
func isNotProperty(step string) bool { return !fieldpath.IsName(step) }

// selectProperty returns the property of v that names lead to, and the condition that it is there.
func selectProperty(v string, names fieldpath.Path) (property, present string) {
	var tests []string
	for _, name := range names {
		v += "." + celexpr.Property(name)
		tests = append(tests, "has("+v+")")
	}
	return v, strings.Join(tests, " && ")
}

// isComparable is false if node holds a time or the like. CEL fails to compare
// a value with one that it cannot parse, which an old object may have.
func isComparable(node crdschema.Node) bool {
	ok := true
	node.Walk(nil, func(_ fieldpath.Path, inner crdschema.Node) { ok = ok && !inner.HasTypedFormat() })
	return ok
}
