package validate

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dialfence/dialfence/internal/text"
)

// A schemaNode is a node of a CRD's OpenAPI schema. It is kept as JSON so that
// patching loses nothing, and so that this module need not import the API server.
type schemaNode map[string]any

const validationsKey = "x-kubernetes-validations"

// keywordShapes lists the keywords that bound a value, with the types that they apply to.
var keywordShapes = map[string]shape{
	"minLength": aString, "maxLength": aString, "pattern": aString,
	"minimum": anInteger | aNumber, "maximum": anInteger | aNumber, "multipleOf": anInteger | aNumber,
	"exclusiveMinimum": anInteger | aNumber, "exclusiveMaximum": anInteger | aNumber,
	"minItems": aList, "maxItems": aList, "minProperties": anObject, "maxProperties": anObject,
	"enum": anything,
}

// child returns the schema one step below n, or nil.
func (n schemaNode) child(step string) schemaNode {
	var child any
	switch step {
	case eachItem:
		child = n["items"]
	case eachValue:
		child = n["additionalProperties"]
	case eachKey:
		if n.child(eachValue) != nil {
			return schemaNode{"type": "string"}
		}
	default:
		child = member(n["properties"], step)
	}
	node, _ := child.(map[string]any)
	return node
}

func (n schemaNode) find(p path) schemaNode {
	for _, step := range p {
		n = n.child(step)
	}
	return n
}

// steps returns the steps to the children of n, in a fixed order.
func (n schemaNode) steps() []string {
	var steps []string
	properties, _ := n["properties"].(map[string]any)
	for name := range properties {
		steps = append(steps, name)
	}
	slices.Sort(steps)
	for _, step := range []string{eachItem, eachValue} {
		if n.child(step) != nil {
			steps = append(steps, step)
		}
	}
	return steps
}

// walk visits n, which is at p, and all below it.
func (n schemaNode) walk(p path, visit func(path, schemaNode)) {
	visit(p, n)
	for _, step := range n.steps() {
		n.child(step).walk(p.with(step), visit)
	}
}

func (n schemaNode) shape() shape {
	if n["x-kubernetes-int-or-string"] == true {
		return anInteger | aString
	}
	name, _ := n["type"].(string)
	return map[string]shape{
		"string": aString, "integer": anInteger, "number": aNumber, "boolean": aBoolean,
		"array": aList, "object": anObject, "": anything,
	}[name]
}

// isOpen reports whether n holds fields that the schema does not list.
func (n schemaNode) isOpen() bool {
	return n["x-kubernetes-preserve-unknown-fields"] == true || n["additionalProperties"] == true
}

// isText is false for the formats that CEL converts to other types.
func (n schemaNode) isText() bool {
	format, _ := n["format"].(string)
	return !slices.Contains([]string{"date", "date-time", "duration", "byte"}, format)
}

// isComparable is false if n holds a time or the like. CEL fails to compare a
// value with one that it cannot read, which an old object may have.
func (n schemaNode) isComparable() bool {
	ok := true
	n.walk(nil, func(_ path, inner schemaNode) { ok = ok && inner.isText() })
	return ok
}

func (n schemaNode) list(key string) []any {
	list, _ := n[key].([]any)
	return list
}

// readCRD returns a CRD in YAML or JSON, and within it the schema of r's version.
func (r *Resource) readCRD(data []byte) (crd map[string]any, root schemaNode, err error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text.Decode(string(data)))))
	for {
		var document map[string]any
		raw, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = utilyaml.Unmarshal(raw, &document)
		}
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("reading the CRD: %w", err)
		case document != nil && crd != nil:
			return nil, nil, errors.New("reading the CRD: there are several documents; pass the one CRD")
		case document != nil:
			crd = document
		}
	}

	k := r.kind
	if crd["kind"] != "CustomResourceDefinition" || crd["apiVersion"] != "apiextensions.k8s.io/v1" {
		return nil, nil, errors.New("reading the CRD: this is not an apiextensions.k8s.io/v1 CustomResourceDefinition")
	}
	group, kind, plural := member(crd, "spec", "group"), member(crd, "spec", "names", "kind"), member(crd, "spec", "names", "plural")
	if group != k.Group || kind != k.Kind || plural != k.Plural {
		return nil, nil, fmt.Errorf("the CRD is for %v (%v.%v), but the declaration for %s (%s.%s)", kind, plural, group, k.Kind, k.Plural, k.Group)
	}
	versions, _ := member(crd, "spec", "versions").([]any)
	for _, version := range versions {
		if root, ok := member(version, "schema", "openAPIV3Schema").(map[string]any); ok && member(version, "name") == k.Version {
			return crd, root, nil
		}
	}
	return nil, nil, fmt.Errorf("the CRD has no schema for version %s", k.Version)
}

// misfits reports the declarations that name a field which the schema lacks, or
// whose rules are for another type.
func (r *Resource) misfits(root schemaNode) []error {
	var errs []error
	reported := map[string]bool{}
	report := func(p path, format string, args ...any) {
		if !reported[p.String()] {
			reported[p.String()] = true
			errs = append(errs, fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...)))
		}
	}
	lookUp := func(p path) schemaNode {
		node := root
		for i, step := range p {
			if p[0] == "metadata" || node.isOpen() && node.child(step) == nil {
				return nil // the schema says nothing of what is in here
			}
			if node = node.child(step); node == nil {
				report(p[:i+1], "is declared, but the CRD has no such field; correct the path, or generate the CRD again")
				return nil
			}
		}
		return node
	}

	for _, d := range r.declarations {
		lookUp(d.at)
	}
	for _, c := range r.checks {
		if c.optional && root.find(c.at) == nil {
			continue
		}
		node := lookUp(c.at)
		if node == nil {
			continue
		}
		if has := node.shape(); has != anything && has&^c.shape != 0 {
			report(c.at, "the rule %q is for %s, but in the CRD the field is %s", c.doc, c.shape, has)
			continue
		}
		object := c.at
		if c.shape == aList {
			object = object.with(eachItem)
		}
		for _, name := range c.refers {
			lookUp(object.with(name))
		}
	}
	return errs
}
