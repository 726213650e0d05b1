package validate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// readCRD returns a CRD in YAML or JSON, and within it the schema of r's version.
func (r *Resource) readCRD(data []byte) (*crdschema.CRD, crdschema.Node, error) {
	crd, err := crdschema.Read(data)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the CRD: %w", err)
	}
	k := r.kind
	if crd.Group != k.Group || crd.Kind != k.Kind || crd.Plural != k.Plural {
		return nil, nil, fmt.Errorf("the CRD is for %s (%s.%s), but the declaration for %s (%s.%s)", crd.Kind, crd.Plural, crd.Group, k.Kind, k.Plural, k.Group)
	}
	root := crd.Schema(k.Version)
	if root == nil {
		return nil, nil, fmt.Errorf("the CRD has no schema for version %s", k.Version)
	}
	return crd, root, nil
}

// readMatchingCRD is readCRD for a CRD that must have every declared field.
func (r *Resource) readMatchingCRD(data []byte) (*crdschema.CRD, crdschema.Node, error) {
	crd, root, err := r.readCRD(data)
	if err != nil {
		return nil, nil, err
	}
	return crd, root, errors.Join(r.mismatches(root)...)
}

// mismatches reports the declarations that name a field which the schema lacks,
// or whose rules are for another type.
func (r *Resource) mismatches(root crdschema.Node) []error {
	m := schemaMatcher{root: root}
	for _, d := range r.declarations {
		m.resolve(d.path)
	}
	for i := range r.checks {
		m.match(&r.checks[i])
	}
	return m.errs
}

// checkMismatches is mismatches for only the fields that some check reads.
func (r *Resource) checkMismatches(root crdschema.Node) []error {
	m := schemaMatcher{root: root}
	for i := range r.checks {
		m.match(&r.checks[i])
	}
	return m.errs
}

// A schemaMatcher collects at most one error for each path.
type schemaMatcher struct {
	root     crdschema.Node
	reported []fieldpath.Path
	errs     []error
}

func (m *schemaMatcher) report(p fieldpath.Path, problem string) {
	if !slices.ContainsFunc(m.reported, p.Equal) {
		m.reported = append(m.reported, p)
		m.errs = append(m.errs, fmt.Errorf("%s: %s", p, problem))
	}
}

// resolve returns the schema of the field at p, if it has one.
func (m *schemaMatcher) resolve(p fieldpath.Path) crdschema.Node {
	node, missing := m.root.Resolve(p)
	if missing != nil {
		m.report(missing, "is declared, but the CRD has no such field; correct the path, or generate the CRD again")
	}
	return node
}

func (m *schemaMatcher) match(c *check) {
	if c.isForAbsentField(m.root) {
		return
	}
	for _, dependency := range c.dependencies() {
		if node := m.resolve(dependency); node.Type() == jsonvalue.List || node.Type() == jsonvalue.Object {
			m.report(dependency, fmt.Sprintf("a rule depends on its value, but in the CRD the field is %s", node.Type()))
		}
	}
	for _, cond := range c.inputs.conditions {
		m.matchValues(cond)
	}
	node := m.resolve(c.path)
	if node == nil {
		return
	}
	if has := node.Type(); has != jsonvalue.Any && has&^c.types != 0 {
		m.report(c.path, fmt.Sprintf("the rule %q is for %s, but in the CRD the field is %s", c.text.summary, c.types, has))
		return
	}
	for _, p := range c.readPaths() {
		m.resolve(p)
	}
}

// matchValues reports a value that the field of a When can never have, since
// the rule would then silently not apply. The same mistake in Unless fails closed.
func (m *schemaMatcher) matchValues(cond condition) {
	node := m.resolve(cond.path)
	possible := node.List("enum")
	if node.Type() == jsonvalue.Boolean {
		possible = []any{true, false}
	}
	for _, value := range cond.values {
		isValue := func(v any) bool { return fmt.Sprint(v) == value }
		if !cond.negated && value != "" && possible != nil && !slices.ContainsFunc(possible, isValue) {
			m.report(cond.path, fmt.Sprintf("a rule applies when it is %q, which the CRD does not permit; correct the value", clip(value)))
		}
	}
}

// isForAbsentField reports a check on an optional field that the schema does not have.
func (c *check) isForAbsentField(root crdschema.Node) bool {
	node, _ := root.Resolve(c.path)
	return c.crd.optionalField && node == nil
}
