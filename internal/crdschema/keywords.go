package crdschema

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/jsonvalue"
)

const numbers = jsonvalue.Integer | jsonvalue.Number

// keywordTypes lists the keywords that restrict a value, with the types that each applies to.
var keywordTypes = map[string]jsonvalue.Type{
	"minLength": jsonvalue.String, "maxLength": jsonvalue.String, "pattern": jsonvalue.String,
	"minimum": numbers, "maximum": numbers, "multipleOf": numbers, "exclusiveMinimum": numbers, "exclusiveMaximum": numbers,
	"minItems": jsonvalue.List, "maxItems": jsonvalue.List, "minProperties": jsonvalue.Object, "maxProperties": jsonvalue.Object,
	"enum": jsonvalue.Any,
}

// Keywords returns the keywords of n that restrict a value, such as "maxLength" and "enum", sorted.
func (n Node) Keywords() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n)), func(key string) bool { return keywordTypes[key] == 0 })
}

// Applies reports whether keyword has an effect on values of n's type.
func (n Node) Applies(keyword string) bool { return n.Type()&keywordTypes[keyword] != 0 }

// Loosens reports whether changing a keyword from one value to another may accept more.
func Loosens(keyword string, from, to any) bool {
	switch {
	case strings.HasPrefix(keyword, "min"):
		return toFloat(to) < toFloat(from)
	case strings.HasPrefix(keyword, "max"):
		return toFloat(to) > toFloat(from)
	case keyword == "enum":
		before, _ := from.([]any)
		after, _ := to.([]any)
		return slices.ContainsFunc(after, func(v any) bool { return !jsonvalue.Contains(before, v) })
	}
	return !jsonvalue.Equal(from, to)
}

func toFloat(v any) float64 {
	whole, _ := v.(int64)
	fraction, _ := v.(float64)
	return float64(whole) + fraction
}

// StringFormat returns a format that restricts a string, such as "ipv4", or "".
// It leaves out the formats that come from a Go type, which can hold nothing else.
func (n Node) StringFormat() string {
	format, _ := n["format"].(string)
	if n.Type() != jsonvalue.String || n.HasTypedFormat() || format == "password" {
		return ""
	}
	return format
}

// Junctions returns those of allOf, anyOf, oneOf and not under which n restricts a value.
func (n Node) Junctions() []string {
	return slices.DeleteFunc([]string{"allOf", "anyOf", "oneOf", "not"}, func(key string) bool { return !restricts(n[key]) })
}

// restricts reports whether the value of a junction says more than "an integer
// or a string", which controller-gen writes for every IntOrString.
func restricts(schemas any) bool {
	if list, isList := schemas.([]any); isList {
		return slices.ContainsFunc(list, restricts)
	}
	schema, _ := schemas.(map[string]any)
	for keyword, value := range schema {
		if keyword != "type" && (keyword != "anyOf" || restricts(value)) {
			return true
		}
	}
	return false
}

// Constraints describes what n itself demands of a value beyond its type, such
// as `enum: ["a","b"]` or "CEL: self > 0". It leaves out the required fields.
func (n Node) Constraints() []string {
	var constraints []string
	for _, keyword := range slices.Concat(n.Keywords(), n.Junctions()) {
		value, isText := n[keyword].(string)
		if !isText {
			data, _ := json.Marshal(n[keyword]) // it came from JSON
			value = string(data)
		}
		constraints = append(constraints, keyword+": "+value)
	}
	if format := n.StringFormat(); format != "" {
		constraints = append(constraints, "format: "+format)
	}
	if listType := n["x-kubernetes-list-type"]; listType == "set" || listType == "map" {
		constraints = append(constraints, "x-kubernetes-list-type: "+listType.(string))
	}
	for _, validation := range n.List(ValidationsKey) {
		rule, _ := jsonvalue.Get(validation, "rule").(string)
		constraints = append(constraints, "CEL: "+rule)
	}
	return constraints
}
