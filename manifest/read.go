package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/internal/text"
)

// Read returns the objects in up to 64 MiB of YAML or JSON, with the items of a
// List or of a top-level array in its place.
//
// With an error, it also returns the objects that it could read. A document
// that gives its kind twice, as two do when the "---" between them is missing,
// is left out and reported in a [*DuplicateKeysError].
func Read(r io.Reader) ([]Object, error) {
	data, err := configfile.ReadAll(r)
	if err != nil {
		return nil, err
	}
	// Files that were joined by cat have a byte-order mark at the start of each.
	content := strings.ReplaceAll(text.Decode(string(data)), "\n\ufeff", "\n")
	if !utf8.ValidString(content) || strings.Contains(content, "\x00") {
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}

	c := collector{file: &file{size: len(content), mappings: map[*yaml.Node]mapping{}}}
	documents, syntaxErr := parse(content)
	err = cmp.Or(c.addAll(documents, Object{}), syntaxErr)
	if err == nil && len(c.repeatedKinds) > 0 {
		err = &DuplicateKeysError{c.repeatedKinds}
	}
	return c.objects, err
}

// A collector finds the objects in a file's documents.
type collector struct {
	file          *file
	objects       []Object
	repeatedKinds []DuplicateKey
}

// addAll adds the objects in nodes. The items of a typed list, such as an
// IngressList, may leave out the kind and apiVersion, which are then those of implied.
func (c *collector) addAll(nodes []*yaml.Node, implied Object) error {
	for _, node := range nodes {
		var err error
		switch target := dereference(node); {
		case target.Tag == "!!null":
		case node.Kind == yaml.SequenceNode:
			err = c.addAll(node.Content, implied)
		case target.Kind == yaml.MappingNode:
			err = c.add(node, implied)
		default:
			err = fmt.Errorf("line %d: expected a Kubernetes object, but found %s", node.Line, text.Quote(node.Value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) add(node *yaml.Node, implied Object) error {
	o := Object{file: c.file, node: node}
	o.APIVersion = cmp.Or(o.scalar("apiVersion"), implied.APIVersion)
	o.Kind = cmp.Or(o.scalar("kind"), implied.Kind)
	o.Namespace = o.scalar("metadata.namespace")
	o.Name = o.scalar("metadata.name")

	fields := c.file.mapping(node)
	kind := fields["kind"]
	items, hasItems := fields["items"]
	itemKind, isList := strings.CutSuffix(o.Kind, "List")
	switch {
	case isList && hasItems:
		if kind.firstLine != 0 || items.firstLine != 0 || node.Kind == yaml.AliasNode {
			return fmt.Errorf("line %d: a %s must give its kind and its items once each", node.Line, text.Quote(o.Kind))
		}
		if itemKind != "" {
			implied = Object{APIVersion: o.APIVersion, Kind: itemKind}
		}
		return c.addAll([]*yaml.Node{items.value}, implied)
	case kind.firstLine != 0:
		c.repeatedKinds = append(c.repeatedKinds, DuplicateKey{"kind", kind.line, kind.firstLine})
	default:
		c.objects = append(c.objects, o)
	}
	return nil
}
