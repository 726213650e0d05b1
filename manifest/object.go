package manifest

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An Object is one object of a manifest. A field that the manifest leaves out is "".
// The objects from one call of [Read] must not be used concurrently.
type Object struct {
	APIVersion, Kind, Namespace, Name string

	file *file
	node *yaml.Node
}

// Line returns the line of a field such as "spec.ports[0].name" or
// "metadata.labels[app]", or else of the nearest field around it. The path ""
// is the object itself.
func (o Object) Line(path string) int {
	nearest, _ := o.find(path)
	return nearest.line
}

// scalar returns the text of a field, or "" if it is missing or null.
func (o Object) scalar(path string) string {
	f, found := o.find(path)
	if !found || dereference(f.value).Tag == "!!null" {
		return ""
	}
	return dereference(f.value).Value
}

// find follows path as far as the object has it.
func (o Object) find(path string) (nearest field, found bool) {
	nearest = field{value: o.node, line: o.node.Line}
	for path != "" {
		next, rest, ok := o.file.step(dereference(nearest.value), path)
		if !ok {
			return nearest, false
		}
		nearest, path = next, rest
	}
	return nearest, true
}

// A file is what the objects of one manifest share.
type file struct {
	size     int
	mappings map[*yaml.Node]mapping // those indexed so far
}

// A mapping indexes a YAML mapping by key. Of a repeated key it has the last value.
type mapping map[string]field

type field struct {
	value     *yaml.Node
	line      int
	firstLine int // where a repeated key was first given, or 0
}

// step returns the child of node that path starts with, and the rest of the path.
func (f *file) step(node *yaml.Node, path string) (child field, rest string, ok bool) {
	if inner, bracketed := strings.CutPrefix(path, "["); bracketed {
		key, rest, _ := strings.Cut(inner, "]")
		if i, err := strconv.Atoi(key); err == nil && node.Kind == yaml.SequenceNode && 0 <= i && i < len(node.Content) {
			return field{value: node.Content[i], line: node.Content[i].Line}, rest, true
		}
		child, ok = f.mapping(node)[key]
		return child, rest, ok
	}
	// A key may have dots of its own, so try each place where it could end.
	path = strings.TrimPrefix(path, ".")
	for end := 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '.' && path[end] != '[' {
			continue
		}
		if child, ok = f.mapping(node)[path[:end]]; ok {
			return child, path[end:], true
		}
	}
	return field{}, "", false
}

// mapping returns the keys of node, with those that it merges in with "<<".
func (f *file) mapping(node *yaml.Node) mapping {
	node = dereference(node)
	if m, indexed := f.mappings[node]; indexed || node.Kind != yaml.MappingNode {
		return m
	}
	m := mapping{}
	f.mappings[node] = m // now, in case it merges itself
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := dereference(node.Content[i]), node.Content[i+1]
		switch {
		case key.Tag != "!!merge":
			m[key.Value] = field{value: value, line: key.Line, firstLine: m[key.Value].line}
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		for key, value := range f.mapping(other) {
			if _, overridden := m[key]; !overridden {
				m[key] = value
			}
		}
	}
	return m
}

func dereference(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
