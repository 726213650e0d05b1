package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth      = 10_000 // as in the parser, which does not count what aliases add
	maxDuplicates = 100
)

// A converter turns nodes into JSON values. yaml.Node.Decode would stop at a
// repeated key, and compares every pair of keys to find one.
type converter struct {
	file       *file
	budget     int      // the bytes that may still be produced, which limits aliases
	path       []string // the steps to the current node
	duplicates []DuplicateKey
}

func (c *converter) convert(node *yaml.Node) (any, error) {
	node = dereference(node)
	c.budget -= 1 + len(node.Value)
	if c.budget < 0 || len(c.path) > maxDepth {
		return nil, fmt.Errorf("line %d: aliases expand the object to more than 10 times the size of the file", node.Line)
	}
	var err error
	switch node.Kind {
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			if items[i], err = c.convertAt(fmt.Sprintf("[%d]", i), item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case yaml.MappingNode:
		fields := map[string]any{}
		for key, f := range c.file.mapping(node) {
			if f.firstLine != 0 && len(c.duplicates) < maxDuplicates {
				path := strings.Join(c.path, "") + "." + key
				c.duplicates = append(c.duplicates, DuplicateKey{path[1:], f.line, f.firstLine})
			}
			c.budget -= len(key)
			if fields[key], err = c.convertAt("."+key, f.value); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return convertScalar(node)
}

func (c *converter) convertAt(step string, node *yaml.Node) (any, error) {
	c.path = append(c.path, step)
	defer func() { c.path = c.path[:len(c.path)-1] }()
	return c.convert(node)
}

// convertScalar follows kubectl, for which yes and off are booleans (YAML 1.1) and a date is text.
func convertScalar(node *yaml.Node) (value any, err error) {
	if node.Tag != "!!str" && node.Tag != "!!timestamp" {
		err = node.Decode(&value)
		return value, err
	}
	var yesOrNo bool
	if node.Style == 0 && len(node.Value) <= len("yes") && node.Decode(&yesOrNo) == nil {
		return yesOrNo, nil
	}
	return node.Value, nil
}

func (c *converter) duplicatesError() error {
	if len(c.duplicates) == 0 {
		return nil
	}
	slices.SortFunc(c.duplicates, func(a, b DuplicateKey) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Path, b.Path)) })
	return &DuplicateKeysError{c.duplicates}
}
