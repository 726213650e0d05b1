package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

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
	c := converter{file: o.file, budget: 1<<20 + 10*o.file.size}
	value, err := c.convert(o.node)
	if err != nil {
		return nil, err
	}
	fields, _ := value.(map[string]any) // Read makes Objects of mappings only
	for key, implied := range map[string]string{"apiVersion": o.APIVersion, "kind": o.Kind} {
		if fields[key] == nil && implied != "" {
			fields[key] = implied
		}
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
	return unknown, c.duplicatesError()
}

// Strings returns the mapping at path, such as "metadata.annotations", with each
// value as it is written: an unquoted 511 is "511". It is nil if there is none.
func (o Object) Strings(path string) (map[string]string, error) {
	// A repeated key anywhere in the object may be hiding another copy of the mapping.
	if err := o.Decode(new(struct{})); err != nil {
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
