package validate

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unicode/utf8"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A shape is the set of JSON types that a check can judge.
type shape uint8

const (
	aString shape = 1 << iota
	anInteger
	aNumber // with a fraction
	aBoolean
	aList
	anObject

	anything = aString | anInteger | aNumber | aBoolean | aList | anObject
)

func (s shape) String() string {
	if s == anything {
		return "a value"
	}
	var names []string
	for i, name := range []string{"a string", "an integer", "a number", "true or false", "a list", "an object"} {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// shapeOf returns the shape of a value that came from plain. Null has none.
func shapeOf(v any) shape {
	switch v.(type) {
	case string:
		return aString
	case int64:
		return anInteger
	case float64:
		return aNumber
	case bool:
		return aBoolean
	case []any:
		return aList
	case map[string]any:
		return anObject
	}
	return 0
}

// plain returns a copy of v as the API server would store it: made of JSON's
// types, with whole numbers as int64, and without the members that are null.
func plain(v any) (any, error) {
	switch v := v.(type) {
	case nil, string, int64, bool:
		return v, nil
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return int64(v), nil
		}
		return v, nil
	case []any:
		return plainList(v)
	case map[string]any:
		return plainObject(v)
	}
	data, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("the value has no JSON form: %w", err)
	}
	var decoded any
	if err := utiljson.Unmarshal(data, &decoded); err != nil {
		return nil, fmt.Errorf("the value has no JSON form: %w", err)
	}
	return plain(decoded)
}

func plainList(list []any) (any, error) {
	if list == nil {
		return nil, nil
	}
	out := make([]any, len(list))
	for i, item := range list {
		var err error
		if out[i], err = plain(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func plainObject(object map[string]any) (any, error) {
	if object == nil {
		return nil, nil
	}
	out := make(map[string]any, len(object))
	for key, member := range object {
		v, err := plain(member)
		if err != nil {
			return nil, err
		}
		if v != nil {
			out[key] = v
		}
	}
	return out, nil
}

// member returns a member of v, or nil if v is not an object or lacks it.
func member(v any, names ...string) any {
	for _, name := range names {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	return v
}

func equal(a, b any) bool { return reflect.DeepEqual(a, b) }

// identity returns a text that two plain values share only if they are equal.
func identity(v any) string {
	return fmt.Sprintf("%#v", v) // fmt sorts the keys of a map
}

// isEmpty reports whether a field counts as not set. Go's omitempty drops an
// empty string or list, so a typed object cannot tell them from a missing field.
func isEmpty(v any) bool {
	list, isList := v.([]any)
	return v == nil || v == "" || isList && len(list) == 0
}

// maxQuoted is how many characters of a value a message may quote.
const maxQuoted = 64

// clip returns the part of s that a message may quote.
func clip(s string) string {
	end := 0
	for range maxQuoted {
		_, size := utf8.DecodeRuneInString(s[end:])
		end += size
	}
	if end == len(s) {
		return s
	}
	return s[:end] + "..."
}

// lowerASCII is CEL's lowerAscii. strings.ToLower would also turn the Kelvin sign into k.
func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

// isNil also reports a nil pointer inside an interface.
func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
