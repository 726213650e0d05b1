package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/examples/internal/manifest"
	"github.com/dialfence/dialfence/internal/text"
)

const maxFile = 64 << 20

// An object is one Kubernetes object of a manifest.
type object struct {
	content map[string]any
	lines   map[string]int  // by field path; "" is the object itself
	repeats field.ErrorList // keys that were given twice; content has the last
}

// line returns the line of a field, or of the nearest field around it.
func (o object) line(path string) int {
	for o.lines[path] == 0 && path != "" {
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return o.lines[path]
}

// readObjects returns the objects of a file, with the items of a List in its
// place. With an error it returns those that came before.
func readObjects(path string, stdin io.Reader) ([]object, error) {
	content, err := readText(path, stdin)
	if err != nil {
		return nil, err
	}
	return parseObjects(content)
}

func readText(path string, stdin io.Reader) (string, error) {
	in := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", withoutPath(err)
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxFile+1))
	if err != nil {
		return "", withoutPath(err)
	}
	if len(data) > maxFile {
		return "", fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	// Files that were joined by cat have a byte-order mark at the start of each.
	content := strings.ReplaceAll(text.Decode(string(data)), "\n\ufeff", "\n")
	if !utf8.ValidString(content) || strings.Contains(content, "\x00") {
		return "", errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return content, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func parseObjects(content string) (objects []object, err error) {
	documents, parseErr := manifest.Documents(content)
	for _, document := range documents {
		if objects, err = collect(objects, document, nil); err != nil {
			return objects, err
		}
	}
	return objects, parseErr
}

// collect appends the objects of a document. An item of a list such as
// ScheduledMachineList may leave out its kind and apiVersion, which are in implied.
func collect(objects []object, node *yaml.Node, implied map[string]any) ([]object, error) {
	switch {
	case node.Tag == "!!null":
		return objects, nil
	case node.Kind == yaml.SequenceNode:
		return collectItems(objects, node, implied)
	case node.Kind != yaml.MappingNode && node.Kind != yaml.AliasNode:
		return objects, fmt.Errorf("line %d: expected a Kubernetes object, but found %s", node.Line, text.Quote(node.Value))
	}

	if kind, items := child(node, "kind"), child(node, "items"); kind != nil && items != nil && strings.HasSuffix(kind.Value, "List") {
		if version := child(node, "apiVersion"); kind.Value != "List" && version != nil {
			implied = map[string]any{"kind": strings.TrimSuffix(kind.Value, "List"), "apiVersion": version.Value}
		}
		return collect(objects, items, implied)
	}

	o := object{lines: map[string]int{"": node.Line}}
	o.prepare(node, nil)
	if err := node.Decode(&o.content); err != nil {
		return objects, fmt.Errorf("the object at line %d: %w", node.Line, err)
	}
	for name, value := range implied {
		if o.content != nil && o.content[name] == nil {
			o.content[name] = value
		}
	}
	if kind, _ := o.content["kind"].(string); strings.HasSuffix(kind, "List") && o.content["items"] != nil {
		return objects, fmt.Errorf("line %d: a %s must give its kind and its items once each", node.Line, text.Quote(kind))
	}
	return append(objects, o), nil
}

// child returns the value of a key that a mapping has exactly once, or nil.
func child(node *yaml.Node, key string) (value *yaml.Node) {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			if value != nil {
				return nil
			}
			value = node.Content[i+1]
		}
	}
	return value
}

func collectItems(objects []object, list *yaml.Node, implied map[string]any) (_ []object, err error) {
	for _, item := range list.Content {
		if objects, err = collect(objects, item, implied); err != nil {
			break
		}
	}
	return objects, err
}

// yaml11 has the words that kubectl reads as booleans, and this parser as strings.
var yaml11 = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

// prepare notes the lines of node, takes out its repeated keys, and retags its
// scalars so that it decodes as it would in kubectl.
func (o *object) prepare(node *yaml.Node, path *field.Path) {
	switch node.Kind {
	case yaml.ScalarNode:
		if value, ok := yaml11[node.Value]; ok && node.Style == 0 {
			node.Tag, node.Value = "!!bool", value
		} else if node.Tag == "!!timestamp" {
			node.Tag = "!!str"
		}
	case yaml.SequenceNode:
		for i, item := range node.Content {
			o.lines[path.Index(i).String()] = item.Line
			o.prepare(item, path.Index(i))
		}
	case yaml.MappingNode:
		var kept []*yaml.Node
		position := map[string]int{}
		for i := 0; i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if key.Kind == yaml.ScalarNode && key.Tag != "!!merge" {
				key.Tag = "!!str"
			}
			at := path.Child(key.Value)
			o.lines[at.String()], o.lines[path.Key(key.Value).String()] = key.Line, key.Line
			o.prepare(value, at)
			if j, repeated := position[key.Value]; repeated {
				o.repeats = append(o.repeats, field.Forbidden(at,
					fmt.Sprintf("duplicate key, first given on line %d; remove one, or put --- between two objects", kept[j].Line)))
				kept[j+1] = value
			} else {
				position[key.Value], kept = len(kept), append(kept, key, value)
			}
		}
		node.Content = kept
	}
}
