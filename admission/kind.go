package admission

// This file chooses the guards of a kind, for both Generate and Checker.

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// The values of [Value.FoundBy].
const (
	foundByProfile = "profile"
	foundBySchema  = "schema"
	foundByFields  = "fields"
)

// kindGuards are the guards of one kind.
type kindGuards struct {
	crd      *CRD     // nil if it was not given
	guards   []*guard // one for each Field
	implicit []*guard // those of testSpelling, testShape and testSize, which follow from the others
	root     pathNode // all of them by path
}

// A pathNode is a node of the tree of paths.
type pathNode struct {
	guards   []*guard
	ignored  bool
	steps    []string // the keys of children, in order
	children map[string]*pathNode
}

// add returns the node at path, which it makes if need be.
func (n *pathNode) add(path fieldpath.Path) *pathNode {
	for _, step := range path {
		if n.children == nil {
			n.children = map[string]*pathNode{}
		}
		if n.children[step] == nil {
			n.children[step], n.steps = &pathNode{}, append(n.steps, step)
		}
		n = n.children[step]
	}
	return n
}

// find returns the node at path, or nil.
func (n *pathNode) find(path fieldpath.Path) *pathNode {
	for _, step := range path {
		if n = n.children[step]; n == nil {
			break
		}
	}
	return n
}

// names reports whether an entry restricts the value at path, at least under its
// conditions, or ignores it.
func (n *pathNode) names(path fieldpath.Path) bool {
	switch {
	case n == nil:
		return false
	case n.ignored || slices.ContainsFunc(n.guards, func(g *guard) bool { return g.Forbidden }):
		return true
	case len(path) == 0 || path.Equal(fieldpath.Path{fieldpath.EachItem}):
		if slices.ContainsFunc(n.guards, func(g *guard) bool { return g.needsString() && (len(path) == 0 || len(g.versions) == 0) }) {
			return true // without a CRD, a list of strings stands for its items here
		}
	}
	return len(path) > 0 && (n.children[path[0]].names(path[1:]) || !fieldpath.IsCollection(path[0]) && n.children[fieldpath.EachValue].names(path[1:]))
}

// accountsFor reports whether an entry names what package audit has found, or all of its values.
func (k *kindGuards) accountsFor(found audit.Field) bool {
	path, err := fieldpath.Parse(found.Path)
	return err == nil && (k.root.names(path) || k.root.names(path.With(fieldpath.EachValue)))
}

// unguarded returns the destinations that package audit finds, and that no entry names.
func (k *kindGuards) unguarded() []audit.Field {
	return slices.DeleteFunc(slices.Clone(k.crd.found), func(f audit.Field) bool { return f.Role != audit.Destination || k.accountsFor(f) })
}

// newKindGuards returns the guards from the kind's profile, or else from the guess.
// opts.Fields replace those, and opts.Adjust changes them. outcome, which may be nil,
// learns of each entry of opts that chooses the kind whether it could be used.
func newKindGuards(group, kind string, crd *CRD, opts *Options, outcome func(*Field, error)) *kindGuards {
	k := &kindGuards{crd: crd}
	resolve := func(fields []Field, foundBy string) (guards []*guard) {
		for i := range fields {
			if !fields[i].chooses(group, kind) {
				continue
			}
			g, err := newGuard(crd, fields[i], foundBy)
			if outcome != nil && foundBy == foundByFields {
				outcome(&fields[i], err)
			}
			if err == nil { // a profile has paths that some releases lack
				g.Group, g.Kind, g.Path = group, kind, g.path.String()
				guards = append(guards, g)
			}
		}
		return guards
	}

	var chosen []*guard
	switch profile := profileOf(group, kind); {
	case len(opts.Fields) > 0:
		chosen = resolve(opts.Fields, foundByFields)
	case len(profile) > 0:
		chosen = resolve(profile, foundByProfile)
	case crd != nil:
		chosen = resolve(crd.guess, foundBySchema)
	}
	for _, g := range adjust(chosen, resolve(opts.Adjust, foundByFields)) {
		n := k.root.add(g.path)
		if g.Ignore {
			n.ignored = true
			continue
		}
		k.guards, n.guards = append(k.guards, g), append(n.guards, g)
	}

	var paths []fieldpath.Path
	for _, g := range k.guards {
		paths = append(paths, g.readPaths()...)
	}
	k.addSpellings(paths)
	k.addShapes(paths)
	k.addLimits(opts.MaxItems)
	return k
}

// adjust returns base with changes. A change replaces the entries for its path, and
// Ignore also those inside it. One with When replaces them only for that case.
// Immutable alone is added, since it guards no destination.
func adjust(base, changes []*guard) []*guard {
	var changed pathNode
	for _, g := range changes {
		n := changed.add(g.path)
		if n.ignored = n.ignored || g.Ignore; g.confines() {
			n.guards = append(n.guards, g)
		}
	}
	base = slices.DeleteFunc(base, func(old *guard) bool {
		for depth := range old.path {
			if n := changed.find(old.path[:depth+1]); n != nil && n.ignored {
				return true
			}
		}
		n := changed.find(old.path)
		if last := len(old.path) - 1; n == nil && old.path[last] == fieldpath.EachItem {
			n = changed.find(old.path[:last]) // a list of strings stands for its items
		}
		if n == nil {
			return false
		}
		for _, change := range n.guards {
			if len(change.When) == 0 || old.Ignore {
				return true
			}
			old.yieldTo(change)
		}
		return false
	})
	return append(base, changes...)
}

// yieldTo exempts from g the case for which change applies. The opposite of several
// conditions is not a condition, so with several, both guards apply.
func (g *guard) yieldTo(change *guard) {
	if len(change.When) != 1 || len(change.Unless) > 0 {
		return
	}
	opposite := change.conditions[0]
	opposite.Negated = true
	g.conditions = append(g.conditions, opposite)

	unless := map[string]Values{}
	maps.Copy(unless, g.Unless) // which is the profile's own
	for path, values := range change.When {
		unless[path] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(unless[path], values))))
	}
	g.Unless = unless
}

// addSpellings guards the keys of each object in which a guard reads a field by
// name, unless the API server prunes its unknown keys.
func (k *kindGuards) addSpellings(paths []fieldpath.Path) {
	for _, object := range admissionpolicy.NamedFields(paths) {
		keepsUnknownKeys := func(v crdschema.Version) bool { return v.Schema.KeepsUnknownKeys(object.Path) }
		if k.crd == nil || slices.ContainsFunc(k.crd.served, keepsUnknownKeys) {
			k.addImplicit(&guard{test: testSpelling, path: object.Path.With(fieldpath.EachKey), names: object.Names})
		}
	}
}

// addShapes refuses a list where a path leads through a free-form object. No guard
// would see its items, and a lenient decoder merges them into one object.
func (k *kindGuards) addShapes(paths []fieldpath.Path) {
	for _, path := range paths {
		for depth := 1; depth < len(path) && !crdschema.IsStandardField(path); depth++ {
			n := k.root.add(path[:depth])
			isSettled := n.children[fieldpath.EachItem] != nil || slices.ContainsFunc(n.guards, func(g *guard) bool { return g.test == testShape })
			if !isSettled && (k.crd == nil || k.crd.hasType(path[:depth], jsonvalue.Any) && !k.crd.hasType(path[:depth], jsonvalue.List)) {
				k.addImplicit(&guard{test: testShape, path: path[:depth]})
			}
		}
	}
}

// addLimits limits each list and map that holds a guarded field, unless its CRD does.
func (k *kindGuards) addLimits(limit int) {
	for _, g := range k.guards {
		for i, step := range g.path {
			keyword := map[string]string{fieldpath.EachItem: "maxItems", fieldpath.EachValue: "maxProperties"}[step]
			isUnlimited := func(v crdschema.Version) bool {
				node, _ := v.Schema.Resolve(g.path[:i])
				return node[keyword] == nil
			}
			isLimit := func(other *guard) bool { return other.test == testSize }
			if limit > 0 && keyword != "" && (k.crd == nil || slices.ContainsFunc(g.versions, isUnlimited)) &&
				!slices.ContainsFunc(k.root.find(g.path[:i]).guards, isLimit) {
				k.addImplicit(&guard{test: testSize, path: g.path[:i], limit: limit})
			}
		}
	}
}

func (k *kindGuards) addImplicit(g *guard) {
	g.foundBy = k.guards[0].foundBy
	n := k.root.add(g.path)
	k.implicit, n.guards = append(k.implicit, g), append(n.guards, g)
}

// checkConflicts reports entries for one path that no value can pass together.
func (k *kindGuards) checkConflicts() error {
	for _, g := range k.guards {
		others := k.root.find(g.path).guards
		if i := slices.IndexFunc(others, g.excludes); i >= 0 {
			return fmt.Errorf("%s %s: no value can pass both %q and %q; a value must pass every entry for its path, so keep one, or tell them apart with when and unless",
				k.crd.definition.Kind, g.path, g.syntax.Describe(), others[i].syntax.Describe())
		}
	}
	return nil
}

// guardsOf returns the guards of each CRD. An entry of opts is an error if it fits
// none of them. With moreKinds, only if it names the kind of one.
func guardsOf(crds []CRD, opts *Options, moreKinds bool) ([]*kindGuards, error) {
	if opts.MaxItems < 0 {
		return nil, fmt.Errorf("the limit on a list is %d items; it must be at least 1", opts.MaxItems)
	}
	var errs errlist.List
	kinds, seen := make([]*kindGuards, len(crds)), map[string]bool{}
	lacking, settled := map[*Field][]*CRD{}, map[*Field]bool{}
	for i := range crds {
		crd := &crds[i]
		if seen[crd.name()] {
			return nil, fmt.Errorf("the CRD %s is given twice; keep the one that is installed", crd.name())
		}
		seen[crd.name()] = true
		kinds[i] = newKindGuards(crd.definition.Group, crd.definition.Kind, crd, opts, func(f *Field, err error) {
			if errors.Is(err, errNoField) {
				lacking[f] = append(lacking[f], crd)
				return
			}
			if err != nil {
				errs.Add(fmt.Errorf("%s: %w", f.label(), err))
			}
			settled[f] = true
		})
		errs.Add(kinds[i].checkConflicts())
	}

	for _, fields := range [][]Field{opts.Fields, opts.Adjust} {
		for i := range fields {
			if f := &fields[i]; !settled[f] {
				if err := explainUnused(f, lacking[f], moreKinds); err != nil {
					errs.Add(fmt.Errorf("%s: %w", f.label(), err))
				}
			}
		}
	}
	return kinds, errs.Err()
}

// explainUnused returns the error for an entry that fits no CRD. lacking are those that it chooses.
func explainUnused(f *Field, lacking []*CRD, moreKinds bool) error {
	g, err := newGuard(nil, *f, foundByFields)
	switch {
	case err != nil || moreKinds && (f.Kind == "" || len(lacking) == 0):
		return err
	case len(lacking) == 0:
		return errors.New("no CRD of that kind and group is given; add the CRD, or correct the entry")
	case len(lacking) == 1:
		return lacking[0].explainMissing(g.path)
	}
	return fmt.Errorf("none of the %d CRDs has that field; correct the path", len(lacking))
}
