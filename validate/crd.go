package validate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// PatchCRD adds the rules to a CRD in YAML or JSON, such as controller-gen
// writes, and returns it as YAML. Lengths, ranges, enums and required fields
// become OpenAPI keywords, and other rules CEL. All else in the CRD is kept, so
// patch a fresh one when a rule changes.
//
// A CRD cannot hold every rule: it knows neither the namespace nor an
// administrator's settings, it has one schema for all keys of a map, and the API
// server refuses CEL whose cost it cannot estimate. Such rules are left to the
// admission policy, and the page says which.
//
// A declared field that the CRD lacks, or has with another type, is an error. So
// is a limit of the CRD that a rule would loosen.
func (r *Resource) PatchCRD(crd []byte) ([]byte, error) {
	parsed, root, err := r.readMatchingCRD(crd)
	if err != nil {
		return nil, err
	}
	var errs []error
	patches := r.planCRD(root).byNode
	for _, key := range slices.Sorted(maps.Keys(patches)) {
		errs = append(errs, patches[key].apply(root.Find(patches[key].path)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return yaml.Marshal(parsed.Document)
}

// A nodePatch is what is added to one node of the schema.
type nodePatch struct {
	path        fieldpath.Path
	keywords    crdschema.Node
	required    []any
	validations []any
}

func (p *nodePatch) apply(node crdschema.Node) error {
	for _, keyword := range p.keywords.Keywords() {
		value := p.keywords[keyword]
		if has, ok := node[keyword]; ok && crdschema.Loosens(keyword, has, value) {
			return fmt.Errorf("%s: the CRD has %s: %s, which the rules would replace with %s; declare the tighter one, and remove the marker",
				p.path, keyword, clip(fmt.Sprint(has)), clip(fmt.Sprint(value)))
		}
		node[keyword] = value
	}
	for key, items := range map[string][]any{"required": p.required, crdschema.ValidationsKey: p.validations} {
		for _, item := range items {
			if !jsonvalue.Contains(node.List(key), item) {
				node[key] = append(node.List(key), item)
			}
		}
	}
	return nil
}

// isEnforcedBy reports whether node already demands all that the patch would add.
func (p *nodePatch) isEnforcedBy(node crdschema.Node) bool {
	for keyword, want := range p.keywords {
		if has, ok := node[keyword]; !ok || crdschema.Loosens(keyword, want, has) {
			return false
		}
	}
	lacksField := func(name any) bool { return !jsonvalue.Contains(node.List("required"), name) }
	lacksRule := func(rule any) bool { return !jsonvalue.Contains(node.List(crdschema.ValidationsKey), rule) }
	return !slices.ContainsFunc(p.required, lacksField) && !slices.ContainsFunc(p.validations, lacksRule)
}

// merge adds other to p. Of two limits it keeps the tighter. A node can have
// only one pattern and one enum, so of those it keeps the first.
func (p *nodePatch) merge(other *nodePatch) {
	for keyword, value := range other.keywords {
		earlier, taken := p.keywords[keyword]
		isLimit := strings.HasPrefix(keyword, "min") || strings.HasPrefix(keyword, "max")
		if !taken || isLimit && !crdschema.Loosens(keyword, earlier, value) {
			p.keywords[keyword] = value
		}
	}
	p.required = append(p.required, other.required...)
	p.validations = append(p.validations, other.validations...)
}

// A crdPlan is what the rules add to a schema.
type crdPlan struct {
	resource *Resource
	root     crdschema.Node
	byCheck  []*nodePatch          // nil for a check that a CRD cannot enforce
	byNode   map[string]*nodePatch // the same patches, merged by path
	cost     int                   // of the CEL so far
}

func (r *Resource) planCRD(root crdschema.Node) *crdPlan {
	plan := &crdPlan{resource: r, root: root, byNode: map[string]*nodePatch{}}
	for i := range r.checks {
		patch := plan.patchFor(&r.checks[i])
		plan.byCheck = append(plan.byCheck, patch)
		if patch != nil {
			plan.at(patch.path).merge(patch)
		}
	}
	return plan
}

// at returns all that is added to the node at path.
func (p *crdPlan) at(path fieldpath.Path) *nodePatch {
	key := path.String()
	if p.byNode[key] == nil {
		p.byNode[key] = &nodePatch{path: path, keywords: crdschema.Node{}}
	}
	return p.byNode[key]
}

// patchFor returns what makes the CRD enforce c, or nil if it cannot.
func (p *crdPlan) patchFor(c *check) *nodePatch {
	node := p.root.Find(c.path)
	lacksProperty := func(name string) bool { return node.Child(name) == nil }
	switch {
	case node == nil || c.crd.excluded || c.path.HasPrefix(fieldpath.Path{"metadata"}):
		return nil
	case slices.ContainsFunc(c.inputs.fields, lacksProperty):
		return nil // they are keys of a map, or have no schema
	case c.kind == requiredField:
		return &nodePatch{path: c.path, required: []any{c.requiredName()}}
	}

	hasKeywords := c.crd.keywords != nil && !slices.Contains(c.path, fieldpath.EachKey)
	if !hasKeywords || c.crd.preferCEL {
		if patch := p.celPatch(c, node); patch != nil || !hasKeywords {
			return patch
		}
	}
	keywords := maps.Clone(c.crd.keywords)
	maps.DeleteFunc(keywords, func(keyword string, _ any) bool { return !node.Applies(keyword) })
	return &nodePatch{path: c.path, keywords: keywords}
}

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
	return crd, root, errors.Join(mismatches(root, r.declarations, r.checks)...)
}

// mismatches reports the declarations and checks that name a field which the schema
// lacks, and the checks that are for another type.
func mismatches(root crdschema.Node, declarations []Declaration, checks []check) []error {
	m := schemaMatcher{root: root}
	for _, d := range declarations {
		m.resolve(d.path)
	}
	for i := range checks {
		m.match(&checks[i])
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
		if value, found := cond.ImpossibleValue(m.resolve(cond.Path)); found {
			m.report(cond.Path, fmt.Sprintf("a rule applies when it is %q, which the CRD does not permit; correct the value", clip(value)))
		}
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

// isForAbsentField reports a check on an optional field that the schema does not have.
func (c *check) isForAbsentField(root crdschema.Node) bool {
	node, _ := root.Resolve(c.path)
	return c.crd.optionalField && node == nil
}
