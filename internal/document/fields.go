package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/text"
)

// Fields are the keys of a mapping.
type Fields []Field

// A Field is one key, with the function that stores its value.
type Field struct {
	Key    string
	Doc    string // for an editor to show
	Schema Schema
	Decode func(*Node) error

	// Lower, if not nil, reads the value under the key in lower case, which is
	// what yaml.v2 and yaml.v3 write for a struct. Only their own nodes may use it.
	Lower func(*Node) error
}

// PolicyFields returns the fields of a *netutil.Policy. Package netutil sets it, so
// that package policyfile has the table without its being part of the API.
var PolicyFields func(policy any) Fields

// Keys returns the key of each field.
func (fields Fields) Keys() (keys []string) {
	for _, f := range fields {
		keys = append(keys, f.Key)
	}
	return keys
}

// Decode reads a mapping whose keys are among the fields.
func (fields Fields) Decode(n *Node) error {
	return n.EachMember(func(key string, value *Node) error {
		for _, f := range fields {
			switch {
			case key == f.Key:
				return f.Decode(value)
			case n.Native == nil || f.Lower == nil || key != strings.ToLower(f.Key):
			case slices.Contains(n.Keys, f.Key):
				return errors.New("the key is given in both of its spellings; remove one")
			default:
				return f.Lower(value)
			}
		}
		err := fmt.Errorf("unknown key; the keys are %s", strings.Join(fields.Keys(), ", "))
		if n.Native != nil {
			return fmt.Errorf("%w; if the key belongs to a struct that embeds this type, give the embedded field a name", err)
		}
		return err
	})
}

// EachMember calls member for each key of a mapping, and gathers the errors, each
// with its key. A repeated key is an error. null is an empty mapping.
func (n *Node) EachMember(member func(key string, value *Node) error) error {
	if n.Kind != Mapping && n.Kind != Null {
		return errors.New("expected keys with values")
	}
	var errs errlist.List
	seen := map[string]bool{}
	for i, key := range n.Keys {
		err := errRepeated
		if !seen[key] {
			err = member(key, n.Items[i])
		}
		seen[key] = true
		if err != nil {
			errs.Add(fmt.Errorf("%s: %w", text.Quote(key), err))
		}
	}
	return errs.Err()
}

var errRepeated = errors.New("the key is repeated; merge the two")

// A Schema is the part of JSON Schema (draft 7) that the fields need.
type Schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	AnyOf       []Schema          `json:"anyOf,omitempty"`
	Items       *Schema           `json:"items,omitempty"`
	Properties  map[string]Schema `json:"properties,omitempty"`
	OtherKeys   any               `json:"additionalProperties,omitempty"` // false, or a Schema
}

// Of returns the Schema of a value that has one of these JSON types.
func Of(types ...string) Schema { return Schema{Type: types} }

// OneOrMany returns the Schema of a value that is an item, an array of items, or null.
func OneOrMany(item Schema) Schema {
	return Schema{AnyOf: []Schema{item, Of("null"), {Type: []string{"array"}, Items: &Schema{AnyOf: []Schema{item, Of("null")}}}}}
}

// Schema returns the Schema of a mapping with these fields and no others.
func (fields Fields) Schema() Schema {
	s := Schema{Type: []string{"object", "null"}, Properties: map[string]Schema{}, OtherKeys: false}
	for _, f := range fields {
		f.Schema.Description = f.Doc
		s.Properties[f.Key] = f.Schema
	}
	return s
}
