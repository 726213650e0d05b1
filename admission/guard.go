package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A guard is one test on the values at a path. check.go makes it in Go, and cel.go in CEL.
type guard struct {
	Field   // that it comes from, with the defaults filled in
	foundBy string

	test        test
	path        fieldpath.Path
	conditions  []admissionpolicy.Condition
	emptyPasses bool // "" counts as not set

	syntax   destination.Form // without Empty and PortField, so that more guards share it
	portPath fieldpath.Path   // of PortField, or nil
	prefixes *destination.PrefixTable
	pattern  *regexp.Regexp
	names    []string // for testSpelling
	limit    int      // for testSize

	versions []crdschema.Version // the served versions that have the field

	// skipped are the API versions in which the path holds a value of another
	// shape. The policy leaves those alone, since it would refuse every such value.
	skipped []string
}

type test uint8

const (
	testNothing     test = iota // the field is only immutable
	testDestination             // the value is a permitted destination, or matches pattern
	testPattern
	testForbidden
	testSpelling // the key is not one of names in another case
	testShape    // a free-form value whose fields are guarded is not a list
	testSize     // the list or map has at most limit items
)

// errNoField is the error of newGuard if no served version has the path.
var errNoField = errors.New("the CRD has no such field")

// newGuard returns the guard for f. crd may be nil.
func newGuard(crd *CRD, f Field, foundBy string) (*guard, error) {
	path, err := f.validate()
	if err != nil {
		return nil, err
	}
	g := &guard{Field: f, foundBy: foundBy, path: path}
	switch {
	case f.isDestination():
		g.test = testDestination
	case f.Pattern != "":
		g.test = testPattern
	case f.Forbidden:
		g.test = testForbidden
	}
	if f.Pattern != "" {
		if g.pattern, err = regexp.Compile(`^(?:` + f.Pattern + `)$`); err != nil {
			return nil, fmt.Errorf("pattern: %w", err)
		}
	}
	if crd != nil {
		if err := g.findVersions(crd); err != nil {
			return nil, err
		}
	}
	if g.test == testDestination {
		if err := g.setSyntax(crd); err != nil {
			return nil, err
		}
	}
	return g, g.setConditions(crd)
}

func (g *guard) needsString() bool { return g.test == testDestination || g.test == testPattern }

// findVersions sorts the served versions by whether the field has the right shape in them.
func (g *guard) findVersions(crd *CRD) error {
	written, candidates := g.path, crd.versionsWith(g.path)
	if len(candidates) == 0 {
		return errNoField
	}
	node, _ := candidates[0].Schema.Resolve(written)
	// A list of strings stands for its items.
	if g.needsString() && !g.Immutable && node.Type() == jsonvalue.List && !slices.ContainsFunc(candidates, g.holdsString) {
		g.path = written.With(fieldpath.EachItem)
	}
	for _, v := range crd.served {
		switch _, missing := v.Schema.Resolve(g.path); {
		case missing == nil && (!g.needsString() || g.holdsString(v)):
			g.versions = append(g.versions, v)
		case missing == nil || !isAbsentField(v.Schema, missing):
			g.skipped = append(g.skipped, crd.definition.Group+"/"+v.Name)
		}
	}
	switch {
	case len(g.versions) > 0:
		return nil
	case node.IsMap():
		return fmt.Errorf("it is a map; name one of its keys, as in %s.url, or write %[1]s{} for all of its values", written)
	case node.Type() == jsonvalue.List:
		return fmt.Errorf("its items are not strings; name a field of theirs, as in %s[].url", written)
	}
	return fmt.Errorf("it is %s, but a destination is a string", node.Type())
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

// setSyntax works out how the destination is written.
func (g *guard) setSyntax(crd *CRD) error {
	g.Form = cmp.Or(g.Form, URLOrHost)
	g.syntax = syntaxes[g.Form]
	g.syntax.Schemes, g.syntax.DefaultPort = g.Schemes, g.Port
	if g.Form != URL && (g.Port != 0 || g.PortField != "") {
		g.syntax.Host = true
	}
	if g.Prefixes != nil {
		g.prefixes = destination.NewPrefixTable(*g.Prefixes)
	}
	// A Go client without omitempty sends "" for an optional field that is not set.
	last := len(g.path) - 1
	isOptional := func(v crdschema.Version) bool {
		parent, _ := v.Schema.Resolve(g.path[:last])
		return !jsonvalue.Contains(parent.List("required"), g.path[last])
	}
	g.emptyPasses = g.Prefixes == nil && !fieldpath.IsCollection(g.path[last]) && (crd == nil || slices.ContainsFunc(g.versions, isOptional))

	if g.PortField == "" && g.syntax.Host {
		g.PortField = g.defaultPortField(crd)
	}
	if g.PortField != "" {
		written, err := fieldpath.Parse(g.PortField)
		if err != nil {
			return fmt.Errorf("portField: %w", err)
		}
		g.PortField = written[len(written)-1]
		if g.portPath = g.path.Sibling(g.PortField); len(written) > 1 && !written.Equal(g.portPath) {
			return errors.New("portField must be in the same object as the host")
		}
		if err := g.checkExists(crd, g.portPath); err != nil {
			return err
		}
	}
	return g.syntaxWithPort().Validate()
}

func (g *guard) syntaxWithPort() destination.Form {
	syntax := g.syntax
	syntax.PortField = g.PortField
	return syntax
}

// defaultPortField does not let the guess change a profile, which must mean the same without a CRD.
func (g *guard) defaultPortField(crd *CRD) string {
	if crd != nil && g.foundBy != foundByProfile {
		if portField, guessed := crd.portFields[g.path.String()]; guessed {
			return portField
		}
	}
	// The keys of a map have no descriptions to go by, but "host" and "port" belong together.
	name := g.path[len(g.path)-1]
	if (name == "host" || name == "hostname") && (crd == nil || len(crd.versionsWith(g.path.Sibling("port"))) > 0) {
		return "port"
	}
	return ""
}

func (g *guard) setConditions(crd *CRD) error {
	for i, written := range []map[string]Values{g.When, g.Unless} {
		for _, path := range slices.Sorted(maps.Keys(written)) {
			c, err := admissionpolicy.NewCondition(path, written[path], i == 1)
			if err != nil || len(c.Values) == 0 {
				return fmt.Errorf("the condition on %s: %w", path, cmp.Or(err, errors.New("the list is empty")))
			}
			if err := cmp.Or(g.checkExists(crd, c.Path), c.CheckApplies(g.path), g.checkCanHold(c)); err != nil {
				return err
			}
			g.conditions = append(g.conditions, c)
		}
	}
	if len(g.skipped) > 0 {
		g.conditions = append(g.conditions, admissionpolicy.Condition{Path: fieldpath.Path{"apiVersion"}, Values: g.skipped, Negated: true})
	}
	return nil
}

// checkExists reports another field that g reads and the CRD lacks. A profile is
// for several releases of an operator, so for it that field is simply missing.
func (g *guard) checkExists(crd *CRD, path fieldpath.Path) error {
	if crd != nil && g.foundBy != foundByProfile && len(crd.versionsWith(path)) == 0 {
		return crd.explainMissing(path)
	}
	return nil
}

// checkCanHold reports a condition that fits the schema of no version.
func (g *guard) checkCanHold(c admissionpolicy.Condition) (err error) {
	for _, v := range g.versions {
		node, _ := v.Schema.Resolve(c.Path)
		value, impossible := c.ImpossibleValue(node)
		switch {
		case node.Type() == jsonvalue.List || node.Type() == jsonvalue.Object:
			err = fmt.Errorf("%s: a rule depends on its value, but in the CRD the field is %s", c.Path, node.Type())
		case impossible && g.foundBy != foundByProfile:
			err = fmt.Errorf("%s: a rule applies when it is %q, which the CRD does not permit; correct the value", c.Path, value)
		default:
			return nil
		}
	}
	return err
}

// readPaths returns the paths of the field and of the others that g reads.
func (g *guard) readPaths() []fieldpath.Path {
	paths := []fieldpath.Path{g.path}
	if g.portPath != nil {
		paths = append(paths, g.portPath)
	}
	for _, c := range g.conditions {
		paths = append(paths, c.Path)
	}
	return paths
}

// excludes reports whether no destination can pass both g and other, which have the same path.
func (g *guard) excludes(other *guard) bool {
	if g.test != testDestination || other.test != testDestination || g.pattern != nil || other.pattern != nil {
		return false
	}
	applyTogether := admissionpolicy.Implies(g.conditions, other.conditions) || admissionpolicy.Implies(other.conditions, g.conditions)
	return applyTogether && !g.syntax.Overlaps(other.syntax)
}
