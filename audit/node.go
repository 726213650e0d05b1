package audit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A node is a schema at its place in a resource.
type node struct {
	crdschema.Node
	parent *node
	step   string // a field's name, fieldpath.EachItem or fieldpath.EachValue; "" at the root
}

// children returns the nodes directly below n. Those of the root are all named fields.
func (n *node) children() []*node {
	var children []*node
	for _, step := range n.Steps() {
		if n.parent != nil || !fieldpath.IsCollection(step) {
			children = append(children, &node{n.Child(step), n, step})
		}
	}
	return children
}

// field returns n or, for an item or a map's value, the field that holds it.
func (n *node) field() *node {
	for fieldpath.IsCollection(n.step) {
		n = n.parent
	}
	return n
}

// owner returns the field around n's field, which is the root for a top-level one.
func (n *node) owner() *node {
	if n = n.field(); n.parent == nil {
		return n
	}
	return n.parent.field()
}

// has reports whether n is an object with all these fields.
func (n *node) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return n.Child(name) == nil })
}

func (n *node) isString() bool { return n.Type() == jsonvalue.String }

// keyword returns the value of a keyword such as "pattern", or "" if it is not a string.
func (n *node) keyword(name string) string {
	value, _ := n.Node[name].(string)
	return value
}

func (n *node) path() fieldpath.Path {
	if n.parent == nil {
		return nil
	}
	return n.parent.path().With(n.step)
}

// validation returns n's own constraints, the CEL rules of the list or map that
// holds it, and the CEL rules further out that mention it.
func (n *node) validation() []string {
	all := n.Constraints()
	mention := regexp.MustCompile(`\.\??` + regexp.QuoteMeta(n.field().step) + `\b`)
	inField := true
	for at := n; at.parent != nil; at = at.parent {
		inField = inField && fieldpath.IsCollection(at.step)
		for _, constraint := range at.parent.Constraints() {
			if strings.HasPrefix(constraint, "CEL: ") && (inField || mention.MatchString(constraint)) {
				all = append(all, constraint)
			}
		}
	}
	for i, constraint := range all {
		all[i] = oneLine(constraint)
	}
	return all
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }
