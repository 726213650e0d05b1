package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/validate"
)

// A guard is a Field as it applies to one CRD.
type guard struct {
	Field
	path     fieldpath.Path
	versions []crdschema.Version // the served versions that have the field
	others   []fieldpath.Path    // the paths of PortField, When and Unless

	// skipped are the API versions in which the path holds a value of another
	// shape. The policy leaves those alone, since it would refuse every such value.
	skipped []string
}

// newGuard fills in the defaults of f. Some served version of crd has the path.
func newGuard(crd *CRD, f Field, path fieldpath.Path) (*guard, error) {
	g := &guard{Field: f, path: path}
	needsString := f.isDestination() || f.Pattern != ""
	candidates := crd.versionsWith(path)
	node, _ := candidates[0].Schema.Resolve(path)
	// A list of strings stands for its items.
	if needsString && !f.Immutable && node.Type() == jsonvalue.List && !slices.ContainsFunc(candidates, g.holdsString) {
		g.path = path.With(fieldpath.EachItem)
	}
	for _, v := range crd.served {
		switch _, missing := v.Schema.Resolve(g.path); {
		case missing == nil && (!needsString || g.holdsString(v)):
			g.versions = append(g.versions, v)
		case missing == nil || !isAbsentField(v.Schema, missing):
			g.skipped = append(g.skipped, crd.definition.Group+"/"+v.Name)
		}
	}
	if len(g.versions) == 0 {
		return nil, errNotString(node, path)
	}

	if f.isDestination() {
		form, portField := crd.defaultForm(g.path)
		g.Form = cmp.Or(f.Form, form)
		if f.Form == "" || g.syntax().Host {
			g.PortField = cmp.Or(f.PortField, portField)
		}
	}
	return g, g.checkOtherFields(crd)
}

// holdsString reports whether the field, which v has, can be a string there.
func (g *guard) holdsString(v crdschema.Version) bool {
	node, _ := v.Schema.Resolve(g.path)
	return node.Type() == jsonvalue.String || node.Type() == jsonvalue.Any
}

// isAbsentField reports whether missing, which the schema lacks, is simply a
// field that an object does not have. The policy finds no value there, and passes.
func isAbsentField(schema crdschema.Node, missing fieldpath.Path) bool {
	last := len(missing) - 1
	parent, _ := schema.Resolve(missing[:last])
	return parent.Type()&jsonvalue.Object != 0 && !fieldpath.IsCollection(missing[last])
}

func errNotString(node crdschema.Node, path fieldpath.Path) error {
	switch {
	case node.IsMap():
		return fmt.Errorf("it is a map; name one of its keys, as in %s.url, or write %[1]s{} for all of its values", path)
	case node.Type() == jsonvalue.List:
		return fmt.Errorf("its items are not strings; name a field of theirs, as in %s[].url", path)
	}
	return fmt.Errorf("it is %s, but a destination is a string", node.Type())
}

// checkOtherFields checks and records the paths of PortField, When and Unless, and reduces PortField to a name.
func (g *guard) checkOtherFields(crd *CRD) error {
	for _, written := range slices.Concat(slices.Sorted(maps.Keys(g.When)), slices.Sorted(maps.Keys(g.Unless))) {
		path, err := fieldpath.Parse(written)
		if err != nil {
			return err
		}
		if len(crd.versionsWith(path)) == 0 {
			return crd.explainMissing(path)
		}
		g.others = append(g.others, path)
	}
	if g.PortField == "" {
		return nil
	}
	written, err := fieldpath.Parse(g.PortField)
	if err != nil {
		return fmt.Errorf("portField: %w", err)
	}
	g.PortField = written[len(written)-1]
	sibling := g.path.Sibling(g.PortField)
	switch {
	case len(written) > 1 && !written.Equal(sibling):
		return errors.New("portField must be in the same object as the host")
	case len(crd.versionsWith(sibling)) == 0:
		return crd.explainMissing(sibling)
	}
	g.others = append(g.others, sibling)
	return nil
}

// syntax returns how the destination is written.
func (g *guard) syntax() validate.Form {
	syntax := syntaxes[g.Form]
	syntax.Schemes, syntax.DefaultPort, syntax.PortField = g.Schemes, g.Port, g.PortField
	if g.Form != URL && (g.Port != 0 || g.PortField != "") {
		syntax.Host = true
	}
	// A Go client without omitempty sends "" for an optional field that is not set.
	last := len(g.path) - 1
	syntax.Empty = !fieldpath.IsCollection(g.path[last]) && slices.ContainsFunc(g.versions, func(v crdschema.Version) bool {
		parent, _ := v.Schema.Resolve(g.path[:last])
		return !jsonvalue.Contains(parent.List("required"), g.path[last])
	})
	return syntax
}

// rule returns all that the guard asks of a value. permitted returns the rule for a destination.
func (g *guard) rule(permitted func(validate.Form) validate.Rule) validate.Rule {
	var rule validate.Rule
	if g.isDestination() {
		rule = permitted(g.syntax())
		if g.Prefixes != nil {
			rule = validate.All(rule, validate.URLUnder(*g.Prefixes))
		}
		if length, ok := g.schemaLimit(g.path, "maxLength"); ok && length > 0 {
			rule = validate.All(rule, validate.Length(0, length))
		}
	}
	if g.Pattern != "" {
		pattern := validate.Pattern(g.Pattern, "text that matches "+g.Pattern)
		if g.isDestination() {
			pattern = validate.AnyOf(rule, pattern)
		}
		rule = pattern
	}
	if g.Forbidden {
		rule = validate.Forbidden()
	}
	if g.Immutable {
		rule = validate.All(rule, validate.Immutable())
	}
	return rule
}

// schemaLimit returns the greatest value of a keyword such as maxItems at path, if every version has it.
func (g *guard) schemaLimit(path fieldpath.Path, keyword string) (limit int, ok bool) {
	for _, v := range g.versions {
		node, _ := v.Schema.Resolve(path)
		value, ok := node[keyword].(int64)
		if !ok {
			return 0, false
		}
		limit = max(limit, int(value))
	}
	return limit, true
}

// declare returns rule on path, for the versions that the guard applies to.
func (g *guard) declare(path fieldpath.Path, rule validate.Rule) validate.Declaration {
	d := validate.Field(path.String(), rule)
	if len(g.skipped) > 0 {
		d = d.Unless("apiVersion", g.skipped...)
	}
	return d
}

// withConditions returns d with the guard's When and Unless.
func (g *guard) withConditions(d validate.Declaration) validate.Declaration {
	for _, path := range slices.Sorted(maps.Keys(g.When)) {
		d = d.When(path, g.When[path]...)
	}
	for _, path := range slices.Sorted(maps.Keys(g.Unless)) {
		d = d.Unless(path, g.Unless[path]...)
	}
	return d
}

// fitsVersion reports whether v has every field that g reads.
func (g *guard) fitsVersion(v crdschema.Version) bool {
	lacks := func(path fieldpath.Path) bool {
		_, missing := v.Schema.Resolve(path)
		return missing != nil
	}
	isV := func(other crdschema.Version) bool { return other.Name == v.Name }
	return slices.ContainsFunc(g.versions, isV) && !slices.ContainsFunc(g.others, lacks)
}
