package policyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/internal/text"
)

// decodeYAML converts the one document of content to JSON, and reads that.
func decodeYAML(content string) (*file, error) {
	if err := checkLines(content); err != nil {
		return nil, err
	}
	root, err := parseDocument(content)
	if err != nil {
		return nil, err
	}
	c := converter{firstWithGrant: map[string]string{}, sharesWith: map[string]string{}}
	if err := c.write(root, position{}); err != nil {
		return nil, err
	}
	f, err := decodeJSON(c.out.Bytes())
	if err != nil {
		return nil, err
	}
	for scope, first := range c.sharesWith {
		f.policy.Scopes[scope] = f.policy.Scopes[first]
	}
	return f, nil
}

// parseDocument returns the root of the only document that is not empty.
func parseDocument(content string) (root *yaml.Node, err error) {
	dec := yaml.NewDecoder(strings.NewReader(content))
	for {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errEmpty
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError{errors.New(text.Safe(err.Error(), 300))} // it may quote an alias of any length
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document; a file holds one policy", doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

// A converter writes YAML nodes as JSON. It keeps each scalar as it was typed,
// so that YAML cannot turn the namespace "no" or "007", or the port "0443", into
// something else.
type converter struct {
	out           bytes.Buffer
	copiedEntries int // the entries that aliases have added to out

	// Scopes with the same grant share one List. Only the first is written out.
	firstWithGrant map[string]string // by grantKey
	sharesWith     map[string]string // for each later scope, the first
}

// A position says where in the document a node is.
type position struct {
	topKey  string // the key of the file that it is under; "" for the root
	depth   int    // the mappings and sequences around it
	inAlias bool
}

func (c *converter) write(n *yaml.Node, at position) error {
	switch {
	case at.depth > maxDepth:
		return fmt.Errorf("line %d: nested too deeply", n.Line)
	case c.out.Len() > 2*maxBytes || c.copiedEntries > maxItems:
		return errExpansion
	case n.Kind == yaml.AliasNode:
		at.inAlias = true
		return c.write(n.Alias, at)
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		// "!10.0.0.1" is a tag on an empty value, which would vanish from its list.
		return fmt.Errorf("line %d: %s is a YAML tag; %s", n.Line, text.Quote(n.Tag), noNegation)
	case n.Anchor != "" && n.ShortTag() == "!!null":
		return fmt.Errorf("line %d: the anchor %s has no value", n.Line, text.Quote(n.Anchor))
	case n.Kind == yaml.MappingNode:
		return c.writeMapping(n, at)
	case n.Kind == yaml.SequenceNode:
		return c.writeSequence(n, at)
	}
	return c.writeScalar(n, at)
}

func (c *converter) writeScalar(n *yaml.Node, at position) error {
	if at.inAlias {
		c.copiedEntries += max(countWords(n.Value), 1)
	}
	switch {
	case n.ShortTag() == "!!null":
		c.out.WriteString("null")
	case n.ShortTag() == "!!bool" && at.topKey != "tests":
		var b bool
		if err := n.Decode(&b); err != nil {
			return fmt.Errorf("line %d: write true or false", n.Line)
		}
		c.out.WriteString(strconv.FormatBool(b))
	case n.Style&yaml.LiteralStyle == 0 && strings.Contains(n.Value, "#") && at.topKey != "tests":
		return fmt.Errorf("line %d: a # inside text whose lines YAML joins would swallow the entries after it; start the text with | or write a list", n.Line)
	default:
		c.writeString(n.Value)
	}
	return nil
}

func countWords(s string) (count int) {
	for range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		count++
	}
	return count
}

func (c *converter) writeMapping(n *yaml.Node, at position) error {
	c.out.WriteByte('{')
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if err := checkKey(key, value, at); err != nil {
			return err
		}
		if i > 0 {
			c.out.WriteByte(',')
		}
		c.writeString(key.Value)
		c.out.WriteByte(':')

		inner := at
		inner.depth++
		if at.depth == 0 {
			inner.topKey = key.Value
		}
		if at.depth == 1 && at.topKey == "scopes" && c.share(key.Value, value) {
			c.out.WriteString("null")
		} else if err := c.write(value, inner); err != nil {
			return err
		}
	}
	c.out.WriteByte('}')
	return nil
}

func checkKey(key, value *yaml.Node, at position) error {
	if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
		return fmt.Errorf("line %d: a key must be plain text", key.Line)
	}
	if at.depth == 0 || at.topKey == "tests" || key.Style != 0 {
		return nil
	}
	misplaced := slices.Contains(topKeys, key.Value)
	if key.Value == "cluster" || key.Value == "tests" {
		// These keys of the file are also common names for a namespace. The value shows
		// which is meant: a scope has a list of entries.
		misplaced = value.Kind == yaml.MappingNode || len(value.Content) > 0 && value.Content[0].Kind == yaml.MappingNode
	}
	if misplaced {
		return fmt.Errorf("line %d: %s is indented, and under scopes it would be a grant; move it to the left, or quote it if it names a scope", key.Line, key.Value)
	}
	return nil
}

// share reports whether an earlier scope has the same grant, and if so records that scope shares it.
func (c *converter) share(scope string, grant *yaml.Node) bool {
	key := grantKey(grant)
	first, found := c.firstWithGrant[key]
	if found {
		c.sharesWith[scope] = first
	} else {
		c.firstWithGrant[key] = scope
	}
	return found
}

// grantKey returns text that is equal only for nodes with the same content. It
// does not expand an alias, but uses the identity of the node that it refers to.
func grantKey(n *yaml.Node) string {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Anchor != "" {
		return fmt.Sprintf("*%p", n)
	}
	var key strings.Builder
	fmt.Fprintf(&key, "(%d %q %q", n.Style, n.Tag, n.Value)
	for _, item := range n.Content {
		if len(item.Content) > 0 {
			return fmt.Sprintf("*%p", n) // a grant has no nested values, so this one is an error
		}
		key.WriteString(grantKey(item))
	}
	return key.String() + ")"
}

func (c *converter) writeSequence(n *yaml.Node, at position) error {
	holdsTests := at.depth == 1 && at.topKey == "tests"
	at.depth++
	c.out.WriteByte('[')
	for i, item := range n.Content {
		if item.Kind == yaml.MappingNode && !holdsTests || item.Kind == yaml.SequenceNode {
			return fmt.Errorf("line %d: YAML does not read this item as text; write host:port without a space, and %s", item.Line, quoteHint)
		}
		if i > 0 {
			c.out.WriteByte(',')
		}
		if err := c.write(item, at); err != nil {
			return err
		}
	}
	c.out.WriteByte(']')
	return nil
}

func (c *converter) writeString(s string) {
	quoted, _ := json.Marshal(s) // a string always encodes
	c.out.Write(quoted)
}
