package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A definition is the part of a CustomResourceDefinition that an audit reads.
// The API server's own type would make every importer depend on the API server.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Kind   string `json:"kind"`
			Plural string `json:"plural"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
			Schema struct {
				OpenAPIV3Schema *schema `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
}

type schema struct {
	Type        string             `json:"type"`
	Description string             `json:"description"`
	Properties  map[string]*schema `json:"properties"`
	Items       *schema            `json:"items"`
	Values      mapValues          `json:"additionalProperties"`
	FreeForm    bool               `json:"x-kubernetes-preserve-unknown-fields"`

	Default   json.RawMessage   `json:"default"`
	Enum      []json.RawMessage `json:"enum"`
	Format    string            `json:"format"`
	Pattern   string            `json:"pattern"`
	MinLength *int64            `json:"minLength"`
	MaxLength *int64            `json:"maxLength"`
	Rules     []struct {
		Rule string `json:"rule"`
	} `json:"x-kubernetes-validations"`
}

// mapValues is additionalProperties, which is a schema or a boolean.
type mapValues struct{ schema *schema }

func (m *mapValues) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "false":
		return nil
	case "true":
		m.schema = &schema{FreeForm: true}
		return nil
	}
	return json.Unmarshal(data, &m.schema)
}

// The steps from a list to its items and from a map to its values.
const eachItem, eachValue = "[]", "{}"

// A node is a schema at its place in a resource.
type node struct {
	*schema
	parent *node
	step   string // a field's name, eachItem or eachValue; "" at the root
}

func (n *node) children() []*node {
	var children []*node
	add := func(step string, s *schema) {
		if s != nil {
			children = append(children, &node{s, n, step})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		add(name, n.Properties[name])
	}
	add(eachItem, n.Items)
	add(eachValue, n.Values.schema)
	return children
}

// field returns n or, for an item or a map's value, the field that holds it.
func (n *node) field() *node {
	for n.step == eachItem || n.step == eachValue {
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
	return !slices.ContainsFunc(names, func(name string) bool { return n.Properties[name] == nil })
}

func (n *node) isStatusOrMetadata() bool {
	return n.parent != nil && n.parent.parent == nil && (n.step == "status" || n.step == "metadata")
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func (n *node) path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.step == eachItem || n.step == eachValue:
		return n.parent.path() + n.step
	case !plainName.MatchString(n.step):
		return n.parent.path() + "[" + strconv.Quote(n.step) + "]"
	}
	return strings.TrimPrefix(n.parent.path()+"."+n.step, ".")
}

// constraints returns n's own keywords and CEL rules, and the rules around it that mention it.
func (n *node) constraints() []string {
	var all []string
	if len(n.Enum) > 0 {
		values, _ := json.Marshal(n.Enum) // they came from JSON
		all = append(all, "enum "+string(values))
	}
	if n.Format != "" {
		all = append(all, "format "+n.Format)
	}
	if n.Pattern != "" {
		all = append(all, "pattern "+n.Pattern)
	}
	if n.MinLength != nil {
		all = append(all, fmt.Sprint("minLength ", *n.MinLength))
	}
	if n.MaxLength != nil {
		all = append(all, fmt.Sprint("maxLength ", *n.MaxLength))
	}
	mention := regexp.MustCompile(`\.\??` + regexp.QuoteMeta(n.field().step) + `\b`)
	outside := false // of the field and its items
	for at := n; at != nil; at = at.parent {
		for _, r := range at.Rules {
			if !outside || mention.MatchString(r.Rule) {
				all = append(all, "CEL "+strings.Join(strings.Fields(r.Rule), " "))
			}
		}
		outside = outside || at == n.field()
	}
	return all
}
