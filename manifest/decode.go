package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"

	"github.com/dialfence/dialfence/internal/text"
)

// A DuplicateKey is a key that one mapping gives twice.
type DuplicateKey struct {
	Path            string // such as "spec.ports[0].name"
	Line, FirstLine int
}

// A DuplicateKeysError lists repeated keys, in the order of their lines.
type DuplicateKeysError struct{ Keys []DuplicateKey }

// Error describes the first key.
func (e *DuplicateKeysError) Error() string {
	k := e.Keys[0]
	return fmt.Sprintf("line %d: %s is already defined on line %d; remove one, or put --- between two objects", k.Line, text.Quote(k.Path), k.FirstLine)
}

// Decode stores the object in v by its JSON tags, as the API server would: keys
// are case-sensitive, and a whole number in an interface is an int64. If keys
// are repeated, v gets their last values and the error is a [*DuplicateKeysError].
func (o Object) Decode(v any) error {
	_, err := o.decode(v)
	return err
}

// DecodeStrict is [Object.Decode], and also refuses a key that v has no field for.
func (o Object) DecodeStrict(v any) error {
	unknown, err := o.decode(v)
	if named, ok := errors.AsType[kjson.FieldError](errors.Join(unknown...)); ok && err == nil {
		return fmt.Errorf("line %d: unknown field %s", o.Line(named.FieldPath()), text.Quote(named.FieldPath()))
	}
	return err
}

func (o Object) decode(v any) (unknown []error, err error) {
	fields, duplicates, err := o.convert()
	if err != nil {
		return nil, err
	}
	if m, ok := v.(*map[string]any); ok && *m == nil {
		*m = fields
		return nil, duplicates
	}
	data, err := json.Marshal(fields)
	if err == nil {
		unknown, err = kjson.UnmarshalStrict(data, v, kjson.DisallowUnknownFields)
	}
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("line %d: %s: expected %s, but found %s", o.Line(typeErr.Field), typeErr.Field, typeErr.Type, typeErr.Value)
	}
	if err != nil {
		return nil, fmt.Errorf("the object at line %d: %w", o.node.Line, err)
	}
	return unknown, duplicates
}

// Strings returns the mapping at path, such as "metadata.annotations", with each
// value as it is written: an unquoted 511 is "511". It is nil if there is none.
func (o Object) Strings(path string) (map[string]string, error) {
	// A repeated key anywhere in the object may be hiding another copy of the mapping.
	if err := o.Decode(new(map[string]any)); err != nil {
		return nil, err
	}
	f, found := o.find(path)
	if !found || dereference(f.value).Tag == "!!null" {
		return nil, nil
	}
	if dereference(f.value).Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: %s: expected keys with values", f.line, path)
	}
	fields, values := o.file.mapping(f.value), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value := dereference(fields[key].value); {
		case value.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: %s: the value of %s must be text, not a list or a mapping", value.Line, path, text.Quote(key))
		case value.Tag == "!!null":
			values[key] = ""
		default:
			values[key] = value.Value
		}
	}
	return values, nil
}

// convert returns the object as JSON values, and a *DuplicateKeysError if it repeats a key.
func (o Object) convert() (fields map[string]any, duplicates, err error) {
	c := converter{file: o.file, budget: 1<<20 + 10*o.file.size}
	value, err := c.convert(o.node)
	if err != nil {
		return nil, nil, err
	}
	fields, _ = value.(map[string]any) // Read makes Objects of mappings only
	for key, implied := range map[string]string{"apiVersion": o.APIVersion, "kind": o.Kind} {
		if fields[key] == nil && implied != "" {
			fields[key] = implied
		}
	}
	if len(c.duplicates) == 0 {
		return fields, nil, nil
	}
	slices.SortFunc(c.duplicates, func(a, b DuplicateKey) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Path, b.Path)) })
	return fields, &DuplicateKeysError{c.duplicates}, nil
}

const (
	maxDepth      = 10_000 // as in the parser, which does not count what aliases add
	maxDuplicates = 100
)

// A converter turns nodes into JSON values. yaml.Node.Decode would stop at a repeated
// key, compares every pair of keys to find one, and reads yes and dates unlike kubectl.
type converter struct {
	file       *file
	budget     int    // the bytes that may still be produced, which limits aliases
	path       []step // to the current node
	duplicates []DuplicateKey
}

// A step is a mapping's key or, if that is nil, a list's index.
type step struct {
	key   *yaml.Node
	index int
}

func (c *converter) convert(node *yaml.Node) (any, error) {
	node = dereference(node)
	c.budget -= 1 + len(node.Value)
	if c.budget < 0 || len(c.path) > maxDepth {
		return nil, fmt.Errorf("line %d: aliases expand the object to more than 10 times the size of the file", node.Line)
	}
	switch node.Kind {
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = c.convertAt(step{index: i}, item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case yaml.MappingNode:
		return c.convertMapping(node)
	}
	return convertScalar(node)
}

func (c *converter) convertAt(s step, node *yaml.Node) (any, error) {
	c.path = append(c.path, s)
	value, err := c.convert(node)
	c.path = c.path[:len(c.path)-1]
	return value, err
}

func (c *converter) convertMapping(node *yaml.Node) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	add := func(key, value *yaml.Node) (err error) {
		c.budget -= len(key.Value)
		fields[key.Value], err = c.convertAt(step{key: key}, value)
		return err
	}
	for i := 0; i < len(node.Content); i += 2 {
		if key := dereference(node.Content[i]); key.Tag != "!!merge" {
			if err := add(key, node.Content[i+1]); err != nil {
				return nil, err
			}
		}
	}
	if len(fields) == len(node.Content)/2 {
		return fields, nil
	}
	// Only a mapping that merges another or repeats a key needs its index.
	for key, f := range c.file.mapping(node) {
		if f.firstLine != 0 && len(c.duplicates) < maxDuplicates {
			c.duplicates = append(c.duplicates, DuplicateKey{c.pathTo(key), f.line, f.firstLine})
		}
		if _, own := fields[key]; !own {
			if err := add(&yaml.Node{Value: key}, f.value); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}

func (c *converter) pathTo(key string) string {
	var b strings.Builder
	for _, s := range c.path {
		if s.key == nil {
			fmt.Fprintf(&b, "[%d]", s.index)
		} else {
			b.WriteString("." + s.key.Value)
		}
	}
	return (b.String() + "." + key)[1:]
}

// convertScalar follows kubectl, for which yes and off are booleans (YAML 1.1) and a date is text.
func convertScalar(node *yaml.Node) (any, error) {
	if node.Tag == "!!str" || node.Tag == "!!timestamp" {
		if node.Style != 0 || len(node.Value) > len("yes") {
			return node.Value, nil
		}
		var yesOrNo bool
		if node.Decode(&yesOrNo) == nil {
			return yesOrNo, nil
		}
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	switch v := value.(type) {
	case int:
		return int64(v), nil
	case uint64:
		return float64(v), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("line %d: JSON has no number %s; put it in quotes", node.Line, text.Quote(node.Value))
		}
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return int64(v), nil
		}
	case string:
		return strings.ToValidUTF8(v, "\ufffd"), nil // from !!binary
	}
	return value, nil
}
