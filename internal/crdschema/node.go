package crdschema

import (
	"maps"
	"slices"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A Node is a node of an OpenAPI schema. A nil Node stands for a field that the schema lacks.
type Node map[string]any

// ValidationsKey is the key of a node's CEL rules.
const ValidationsKey = "x-kubernetes-validations"

// Child returns the schema of a property, of the items of a list, or of the
// keys or values of a map. It returns nil if there is none.
func (n Node) Child(step string) Node {
	var child any
	switch step {
	case fieldpath.EachItem:
		child = n["items"]
	case fieldpath.EachValue:
		child = n["additionalProperties"]
	case fieldpath.EachKey:
		if n.IsMap() {
			return Node{"type": "string"}
		}
	default:
		child = jsonvalue.Get(n["properties"], step)
	}
	node, _ := child.(map[string]any)
	return node
}

// Find returns the node that describes exactly the values at p, or nil. One key
// of a map has no node of its own; for that, see [Node.Resolve].
func (n Node) Find(p fieldpath.Path) Node {
	for _, step := range p {
		n = n.Child(step)
	}
	return n
}

// Resolve returns the schema that applies to the values at p, where a step may
// be one key of a map. If the schema rules p out, missing is the shortest prefix
// of p that it lacks. Both results are nil if p is inside a free-form value or
// a standard field, of which a schema says nothing.
func (n Node) Resolve(p fieldpath.Path) (node Node, missing fieldpath.Path) {
	if IsStandardField(p) {
		return nil, nil
	}
	for i, step := range p {
		child := n.Child(step)
		if child == nil && !fieldpath.IsCollection(step) {
			child = n.Child(fieldpath.EachValue)
		}
		switch {
		case child == nil && n.IsFreeForm():
			return nil, nil
		case child == nil:
			return nil, p[:i+1]
		}
		n = child
	}
	return n, nil
}

// Lacks reports whether the schema rules out a value at p.
func (n Node) Lacks(p fieldpath.Path) bool {
	_, missing := n.Resolve(p)
	return missing != nil
}

// IsStandardField reports whether p is in one of the fields that every object has.
func IsStandardField(p fieldpath.Path) bool {
	return len(p) > 0 && slices.Contains([]string{"apiVersion", "kind", "metadata"}, p[0])
}

// Steps returns the steps to the children of n, in a fixed order.
func (n Node) Steps() []string {
	properties, _ := n["properties"].(map[string]any)
	steps := slices.Sorted(maps.Keys(properties))
	for _, step := range []string{fieldpath.EachItem, fieldpath.EachValue} {
		if n.Child(step) != nil {
			steps = append(steps, step)
		}
	}
	return steps
}

// Walk visits n, which is at p, and every node below it.
func (n Node) Walk(p fieldpath.Path, visit func(fieldpath.Path, Node)) {
	visit(p, n)
	for _, step := range n.Steps() {
		n.Child(step).Walk(p.With(step), visit)
	}
}

// HasFieldsBeyond reports whether n, the schema of one version, has a field outside
// the status that other lacks. A conversion webhook may move its value to any field of other.
func (n Node) HasFieldsBeyond(other Node) (found bool) {
	n.Walk(nil, func(p fieldpath.Path, _ Node) {
		found = found || other.Lacks(p) && p[0] != "status"
	})
	return found
}

// KeepsUnknownKeys reports whether the object at p can have keys that the schema does not name.
func (n Node) KeepsUnknownKeys(p fieldpath.Path) bool {
	node, missing := n.Resolve(p)
	return n == nil || missing == nil && (node == nil || node.IsFreeForm() || node.IsMap())
}

// Type returns the JSON types that n permits.
func (n Node) Type() jsonvalue.Type {
	if n["x-kubernetes-int-or-string"] == true {
		return jsonvalue.Integer | jsonvalue.String
	}
	name, _ := n["type"].(string)
	return typesByName[name]
}

var typesByName = map[string]jsonvalue.Type{
	"string": jsonvalue.String, "integer": jsonvalue.Integer, "number": jsonvalue.Number, "boolean": jsonvalue.Boolean,
	"array": jsonvalue.List, "object": jsonvalue.Object, "": jsonvalue.Any,
}

// IsMap reports whether n has arbitrary keys whose values share one schema.
func (n Node) IsMap() bool { return n.Child(fieldpath.EachValue) != nil }

// IsFreeForm reports whether n can hold fields that have no schema.
func (n Node) IsFreeForm() bool {
	return n["x-kubernetes-preserve-unknown-fields"] == true || n["additionalProperties"] == true
}

// IsLeaf reports whether n holds data that no node below it describes.
func (n Node) IsLeaf() bool { return len(n.Steps()) == 0 || n.IsFreeForm() }

// HasTypedFormat reports a string that the CEL of a CRD sees as a timestamp, a duration or bytes.
func (n Node) HasTypedFormat() bool {
	format, _ := n["format"].(string)
	return slices.Contains([]string{"date", "date-time", "duration", "byte"}, format)
}

// List returns the value of a keyword such as "required" or "enum".
func (n Node) List(keyword string) []any {
	list, _ := n[keyword].([]any)
	return list
}
