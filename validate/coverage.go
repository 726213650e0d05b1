package validate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// CheckCoverage compares the declaration with a CRD, patched or not, and is
// meant for a test. Its error lists every
//
//   - field that has no rule and no declared reason to have none;
//   - field that does not say where it flows, and status field that is not declared;
//   - declared field that the CRD lacks, or has with another type;
//   - bound, string format, list type or CEL rule of the CRD that the declaration
//     does not give, by which admission would refuse what the controller accepts
//     (rules that use oldSelf, such as immutability, are left alone);
//   - default that the rules refuse.
//
// A rule on an object or a list does not cover the fields inside it.
func (r *Resource) CheckCoverage(crd []byte) error {
	_, root, err := r.readCRD(crd)
	if err != nil {
		return err
	}
	errs := r.misfits(root)
	plan := r.planCRD(root)
	root.walk(nil, func(p path, node schemaNode) {
		if isBoilerplate(p) {
			return
		}
		var faults []string
		switch waiver := r.waiver(p); {
		case p.hasPrefix(path{"status"}):
			if isLeaf(node) && r.status(p) == nil {
				faults = append(faults, "is not declared; say with Status how the controller treats it")
			}
		case waiver != nil:
			if waiver.status == statusPassThrough && isLeaf(node) && r.flowsTo(p) == "" {
				faults = append(faults, noFlow)
			}
		default:
			faults = slices.Concat(r.gaps(p, node), plan.drift(p, node), r.hiddenUniqueness(p, node), r.refusedDefault(p, node))
		}
		for _, fault := range faults {
			errs = append(errs, fmt.Errorf("%s: %s", describe(p), fault))
		}
	})
	return errors.Join(errs...)
}

// isBoilerplate reports the fields that every object has.
func isBoilerplate(p path) bool {
	return len(p) > 0 && slices.Contains([]string{"apiVersion", "kind", "metadata"}, p[0])
}

// isLeaf reports whether a node holds data that is in no node below it.
func isLeaf(node schemaNode) bool { return len(node.steps()) == 0 || node.isOpen() }

// nearest returns the innermost declaration at or around p that has what the caller wants.
func (r *Resource) nearest(p path, wanted func(*Declaration) bool) *Declaration {
	var found *Declaration
	for i := range r.declarations {
		if d := &r.declarations[i]; p.hasPrefix(d.at) && wanted(d) && (found == nil || len(d.at) > len(found.at)) {
			found = d
		}
	}
	return found
}

func (r *Resource) status(p path) *Declaration {
	return r.nearest(p, func(d *Declaration) bool { return d.status })
}

func (r *Resource) waiver(p path) *waiver {
	if d := r.nearest(p, func(d *Declaration) bool { return d.rule.waiver != nil }); d != nil {
		return d.rule.waiver
	}
	return nil
}

func (r *Resource) flowsTo(p path) string {
	if d := r.nearest(p, func(d *Declaration) bool { return d.flowsTo != "" }); d != nil {
		return d.flowsTo
	}
	return ""
}

// guards reports whether a rule judges the leaf at p. Only a function can judge
// the contents of an object that has no schema.
func (r *Resource) guards(p path, node schemaNode) bool {
	return slices.ContainsFunc(r.checks, func(c check) bool {
		return slices.Equal(c.at, p) && (c.foreign || !node.isOpen())
	})
}

const noFlow = "does not say where it flows; add FlowsTo"

func (r *Resource) gaps(p path, node schemaNode) []string {
	switch {
	case !isLeaf(node):
	case !r.guards(p, node):
		return []string{"has no rule; give it one, or say why not with PassThrough or Unchecked"}
	case r.flowsTo(p) == "":
		return []string{noFlow}
	}
	return nil
}

// drift reports what a node demands beyond the declaration.
func (p *crdPlan) drift(at path, node schemaNode) []string {
	const fix = ", which the declaration does not; declare it there and remove the marker, or patch a fresh CRD"
	want := p.at(at)
	var faults []string
	for _, keyword := range slices.Sorted(maps.Keys(keywordShapes)) {
		value, present := node[keyword]
		// controller-gen gives a resource.Quantity its pattern unasked.
		quantity := keyword == "pattern" && node.shape() == anInteger|aString && want.keywords[keyword] == nil
		if present && !quantity && !equal(value, want.keywords[keyword]) {
			faults = append(faults, fmt.Sprintf("the CRD has %s: %s%s", keyword, clip(fmt.Sprint(value)), fix))
		}
	}
	for _, junction := range []string{"allOf", "anyOf", "oneOf", "not"} {
		if constrains(node[junction]) {
			faults = append(faults, "the CRD has bounds under "+junction+fix)
		}
	}
	// The formats that are not text come from Go types, which cannot hold anything else.
	if format, _ := node["format"].(string); node.shape() == aString && node.isText() && format != "" && format != "password" {
		faults = append(faults, fmt.Sprintf("the CRD has format: %s%s", clip(format), fix))
	}
	for _, name := range node.list("required") {
		if len(at) > 0 && !contains(want.required, name) {
			faults = append(faults, fmt.Sprintf("the CRD requires %v, which the declaration does not; declare it Required, or make it optional", name))
		}
	}
	for _, rule := range node.list(validationsKey) {
		if expr, _ := member(rule, "rule").(string); !contains(want.validations, rule) && !strings.Contains(expr, "oldSelf") {
			faults = append(faults, fmt.Sprintf("the CRD has the rule %q%s", clip(expr), fix))
		}
	}
	return faults
}

// constrains reports whether the value of allOf or its like says more than the
// types of an integer or a string, which controller-gen writes unasked.
func constrains(schemas any) bool {
	if list, isList := schemas.([]any); isList {
		return slices.ContainsFunc(list, constrains)
	}
	schema, _ := schemas.(map[string]any)
	for keyword, value := range schema {
		if keyword != "type" && (keyword != "anyOf" || constrains(value)) {
			return true
		}
	}
	return false
}

// hiddenUniqueness reports a list whose type has the API server refuse repeats that no [Unique] does.
func (r *Resource) hiddenUniqueness(p path, node schemaNode) []string {
	listType, keys := node["x-kubernetes-list-type"], node.list("x-kubernetes-list-map-keys")
	isOther := func(key string) bool { return !contains(keys, key) }
	implies := func(c check) bool {
		return c.noRepeats && slices.Equal(c.at, p) && (listType == "set" || len(c.refers) > 0 && !slices.ContainsFunc(c.refers, isOther))
	}
	if listType != "set" && listType != "map" || slices.ContainsFunc(r.checks, implies) {
		return nil
	}
	return []string{fmt.Sprintf("the CRD refuses repeats by its list type %s, which the declaration does not; add Unique, with the list's keys if it has any", listType)}
}

// refusedDefault checks a default that is a single value. One that is an object
// or a list is completed by the defaults inside it, and cannot be judged alone.
func (r *Resource) refusedDefault(p path, node schemaNode) []string {
	value, err := plain(node["default"])
	if err != nil || value == nil || !isLeaf(node) {
		return nil
	}
	var checks []check
	for _, c := range r.checks {
		if slices.Equal(c.at, p) && (c.foreign || !c.notInCRD) {
			c.at = nil
			checks = append(checks, c)
		}
	}
	var faults []string
	for _, err := range run(checks, value, nil, site{path: field.NewPath("default")}) {
		faults = append(faults, "the rules refuse the CRD's default: "+err.ErrorBody())
	}
	return faults
}
