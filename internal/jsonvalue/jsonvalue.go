// Package jsonvalue works on decoded JSON as the API server stores it: string,
// int64, float64, bool, []any and map[string]any, with nil for a missing value.
package jsonvalue

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A Type is a JSON type. Each is one bit, so a Type is also a set.
type Type uint8

// The JSON types.
const (
	String Type = 1 << iota
	Integer
	Number // with a fraction
	Boolean
	List
	Object

	Any = String | Integer | Number | Boolean | List | Object
)

// String returns the types in words, such as "a string or an integer".
func (t Type) String() string {
	if t == Any {
		return "a value"
	}
	var names []string
	for i, name := range []string{"a string", "an integer", "a number", "true or false", "a list", "an object"} {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// TypeOf returns the type of a value that came from [Normalize], and 0 for nil.
func TypeOf(v any) Type {
	switch v.(type) {
	case string:
		return String
	case int64:
		return Integer
	case float64:
		return Number
	case bool:
		return Boolean
	case []any:
		return List
	case map[string]any:
		return Object
	}
	return 0
}

// Normalize returns a copy of v as the API server would store it: made of JSON's
// types, with whole numbers as int64, and without the fields that are null.
func Normalize(v any) (any, error) {
	switch v := v.(type) {
	case nil, string, int64, bool:
		return v, nil
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return int64(v), nil
		}
		return v, nil
	case []any:
		return normalizeList(v)
	case map[string]any:
		return normalizeObject(v)
	}
	data, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("the value has no JSON form: %w", err)
	}
	var decoded any
	if err := utiljson.Unmarshal(data, &decoded); err != nil {
		return nil, fmt.Errorf("the value has no JSON form: %w", err)
	}
	return Normalize(decoded)
}

func normalizeList(list []any) (any, error) {
	if list == nil {
		return nil, nil
	}
	out := make([]any, len(list))
	for i, item := range list {
		var err error
		if out[i], err = Normalize(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func normalizeObject(object map[string]any) (any, error) {
	if object == nil {
		return nil, nil
	}
	out := make(map[string]any, len(object))
	for key, field := range object {
		v, err := Normalize(field)
		if err != nil {
			return nil, err
		}
		if v != nil {
			out[key] = v
		}
	}
	return out, nil
}

// Get returns the field of v that names lead to, or nil if there is none.
func Get(v any, names ...string) any {
	for _, name := range names {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	return v
}

// Equal reports whether two normalized values are the same.
func Equal(a, b any) bool { return reflect.DeepEqual(a, b) }

// Contains reports whether list has an item that is [Equal] to v.
func Contains(list []any, v any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return Equal(item, v) })
}

// Key returns a map key that two normalized values share only if they are equal.
func Key(v any) string {
	return fmt.Sprintf("%#v", v) // fmt sorts the keys of a map
}

// IsEmpty reports whether a field counts as not set. Go's omitempty drops an
// empty string or list, so a typed object cannot tell them from a missing field.
func IsEmpty(v any) bool {
	list, isList := v.([]any)
	return v == nil || v == "" || isList && len(list) == 0
}
