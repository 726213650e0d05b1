package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// CheckCoverage compares the declaration with a CRD, patched or not, and is
// meant for a test. Its error lists every
//
//   - field that has no rule and no declared reason to have none;
//   - field that does not say where it flows, and status field that is not declared;
//   - declared field that the CRD lacks, or has with another type;
//   - limit, string format, list type or CEL rule that only the CRD has, by which
//     admission would refuse what the controller accepts (rules that use oldSelf,
//     such as immutability, are left alone);
//   - default that the rules refuse.
//
// A rule on an object or a list does not cover the fields inside it, unless it
// is [Forbidden]. A rule on one key of a map does not cover the other keys.
func (r *Resource) CheckCoverage(crd []byte) error {
	_, root, err := r.readCRD(crd)
	if err != nil {
		return err
	}
	errs := mismatches(root, r.declarations, r.checks)
	plan := r.planCRD(root)
	root.Walk(nil, func(p fieldpath.Path, node crdschema.Node) {
		for _, problem := range r.coverageProblems(p, node, plan) {
			errs = append(errs, fmt.Errorf("%s: %s", describePath(p), problem))
		}
	})
	return errors.Join(errs...)
}

const missingFlow = "does not say where it flows; add FlowsTo"

func (r *Resource) coverageProblems(p fieldpath.Path, node crdschema.Node, plan *crdPlan) []string {
	switch waiver := r.waiver(p); {
	case crdschema.IsStandardField(p) || r.isForbidden(p):
	case p.HasPrefix(fieldpath.Path{"status"}):
		if node.IsLeaf() && !r.hasStatusDeclaration(p) {
			return []string{"is not declared; say with Status how the controller treats it"}
		}
	case waiver != nil:
		if waiver.status == statusPassThrough && node.IsLeaf() && r.flowsTo(p) == "" {
			return []string{missingFlow}
		}
	default:
		return slices.Concat(r.missingRule(p, node), undeclaredConstraints(plan.at(p), node), r.undeclaredUniqueness(p, node), r.refusedDefault(p, node))
	}
	return nil
}

// isForbidden reports whether the field at p, or one around it, may never be set.
func (r *Resource) isForbidden(p fieldpath.Path) bool {
	return slices.ContainsFunc(r.checks, func(c check) bool {
		return c.kind == forbiddenCheck && len(c.inputs.conditions) == 0 && p.HasPrefix(c.path)
	})
}

// hasRule reports whether some check restricts the leaf at p. Only a custom
// function can check the contents of an object that has no schema.
func (r *Resource) hasRule(p fieldpath.Path, node crdschema.Node) bool {
	return slices.ContainsFunc(r.checks, func(c check) bool {
		return c.path.Equal(p) && c.kind != immutableCheck && (c.kind == customCheck || !node.IsFreeForm())
	})
}

func (r *Resource) missingRule(p fieldpath.Path, node crdschema.Node) []string {
	const fix = "; give it one, or say why not with PassThrough or Unchecked"
	switch {
	case !node.IsLeaf():
	case r.hasRule(p, node):
		if r.flowsTo(p) == "" {
			return []string{missingFlow}
		}
	case r.hasRuleOnOneKey(p):
		return []string{"has no rule for the keys that are not declared" + fix}
	default:
		return []string{"has no rule" + fix}
	}
	return nil
}

// hasRuleOnOneKey reports whether p is the values of a map in which some key has a rule of its own.
func (r *Resource) hasRuleOnOneKey(p fieldpath.Path) bool {
	last := len(p) - 1
	return last >= 0 && p[last] == fieldpath.EachValue && slices.ContainsFunc(r.checks, func(c check) bool {
		return len(c.path) > last && c.path.HasPrefix(p[:last]) && !fieldpath.IsCollection(c.path[last])
	})
}

// undeclaredConstraints reports what node demands beyond declared, the patch that the rules give it.
func undeclaredConstraints(declared *nodePatch, node crdschema.Node) []string {
	const fix = ", which the declaration does not; declare it there and remove the marker, or patch a fresh CRD"
	var problems []string
	for _, keyword := range node.Keywords() {
		// controller-gen gives every resource.Quantity a pattern.
		isQuantity := keyword == "pattern" && node.Type() == jsonvalue.Integer|jsonvalue.String && declared.keywords[keyword] == nil
		if !isQuantity && !jsonvalue.Equal(node[keyword], declared.keywords[keyword]) {
			problems = append(problems, fmt.Sprintf("the CRD has %s: %s%s", keyword, clip(fmt.Sprint(node[keyword])), fix))
		}
	}
	for _, junction := range node.Junctions() {
		problems = append(problems, "the CRD has limits under "+junction+fix)
	}
	if format := node.StringFormat(); format != "" {
		problems = append(problems, fmt.Sprintf("the CRD has format: %s%s", clip(format), fix))
	}
	for _, name := range node.List("required") {
		if len(declared.path) > 0 && !jsonvalue.Contains(declared.required, name) {
			problems = append(problems, fmt.Sprintf("the CRD requires %v, which the declaration does not; declare it Required, or make it optional", name))
		}
	}
	for _, rule := range node.List(crdschema.ValidationsKey) {
		if expr, _ := jsonvalue.Get(rule, "rule").(string); !jsonvalue.Contains(declared.validations, rule) && !strings.Contains(expr, "oldSelf") {
			problems = append(problems, fmt.Sprintf("the CRD has the rule %q%s", clip(expr), fix))
		}
	}
	return problems
}

// undeclaredUniqueness reports a list whose type has the API server refuse repeats that no [Unique] does.
func (r *Resource) undeclaredUniqueness(p fieldpath.Path, node crdschema.Node) []string {
	listType, keys := node["x-kubernetes-list-type"], node.List("x-kubernetes-list-map-keys")
	if listType != "set" && listType != "map" {
		return nil
	}
	isNotKey := func(name string) bool { return !jsonvalue.Contains(keys, name) }
	for _, c := range r.checks {
		onKeys := len(c.inputs.fields) > 0 && !slices.ContainsFunc(c.inputs.fields, isNotKey)
		if c.kind == uniqueItems && c.path.Equal(p) && (listType == "set" || onKeys) {
			return nil
		}
	}
	return []string{fmt.Sprintf("the CRD refuses repeats by its list type %s, which the declaration does not; add Unique, with the list's keys if it has any", listType)}
}

// refusedDefault checks a default that is a single value. One that is an object
// or a list is completed by the defaults inside it, and cannot be checked alone.
func (r *Resource) refusedDefault(p fieldpath.Path, node crdschema.Node) []string {
	value, err := jsonvalue.Normalize(node["default"])
	if err != nil || value == nil || !node.IsLeaf() {
		return nil
	}
	var checks []check
	for _, c := range r.checks {
		// The checks that are excluded from the CRD may depend on an admin's settings.
		if c.path.Equal(p) && len(c.dependencies()) == 0 && (c.kind == customCheck || !c.crd.excluded) {
			c.path = nil
			checks = append(checks, c)
		}
	}
	var problems []string
	for _, err := range runChecks(checks, value, nil, location{path: field.NewPath("default")}) {
		problems = append(problems, "the rules refuse the CRD's default: "+err.ErrorBody())
	}
	return problems
}
