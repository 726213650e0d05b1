package policyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxDepth is deeper than any policy, and ends an alias that holds itself.
const maxDepth = 8

const (
	quoteHint  = "quote an entry that starts with *, [ or a colon, or ends in a colon"
	noNegation = "there is no negation, so put exceptions under deny"
)

// negation matches the start of a line up to the mark in "! entry", outside a
// comment. YAML drops that mark without a trace.
var negation = regexp.MustCompile(`(^|\r)([^#\r]*[ \t\[,:])?!(\s|$)`)

// topKeys are the keys of a policy. Indented by mistake, one would name a scope.
var topKeys = []string{"posture", "allow", "deny", "namesWithin", "unlistedPorts", "nat64", "scopes", "cluster"}

// yamlToJSON converts the one document of s, and returns nothing if it has none.
func yamlToJSON(s string) ([]byte, error) {
	number := 0
	for line := range strings.Lines(s) {
		if number++; strings.Contains(line, "!") && negation.MatchString(line) {
			return nil, fmt.Errorf("line %d: %s", number, noNegation)
		}
	}
	var out bytes.Buffer
	for dec := yaml.NewDecoder(strings.NewReader(s)); ; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return out.Bytes(), nil
		case err != nil && strings.ContainsAny(s, "*["):
			return nil, fmt.Errorf("%w (%s)", err, quoteHint)
		case err != nil:
			return nil, err
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case out.Len() > 0:
			return nil, fmt.Errorf("line %d: a second document; a file holds one policy", doc.Line)
		default:
			if err := writeJSON(&out, doc.Content[0], 0); err != nil {
				return nil, err
			}
		}
	}
}

// writeJSON keeps each scalar as it was typed, so that YAML cannot turn the
// namespace "no" or "007" or the port "0443" into something else.
func writeJSON(out *bytes.Buffer, n *yaml.Node, depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: nested too deeply", n.Line)
	case out.Len() > 2*maxBytes:
		return errors.New("with its aliases expanded, the file is larger than the limit")
	case n.Kind == yaml.AliasNode:
		return writeJSON(out, n.Alias, depth+1)
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		// "!10.0.0.1" is a tag on an empty value, which would vanish from its list.
		return fmt.Errorf("line %d: %q is a YAML tag; %s", n.Line, n.Tag, noNegation)
	case n.Anchor != "" && n.ShortTag() == "!!null":
		return fmt.Errorf("line %d: the anchor %q has no value", n.Line, n.Anchor)
	case n.Kind == yaml.MappingNode:
		return writeMapping(out, n, depth)
	case n.Kind == yaml.SequenceNode:
		return writeSequence(out, n, depth)
	case n.ShortTag() == "!!null":
		out.WriteString("null")
	case n.ShortTag() == "!!bool":
		out.WriteString(strings.ToLower(n.Value))
	case n.Style&yaml.LiteralStyle == 0 && strings.Contains(n.Value, "#"):
		return fmt.Errorf("line %d: a # inside text whose lines YAML joins would swallow the entries after it; start the text with | or write a list", n.Line)
	default:
		writeString(out, n.Value)
	}
	return nil
}

func writeMapping(out *bytes.Buffer, n *yaml.Node, depth int) error {
	out.WriteByte('{')
	for i := 0; i+1 < len(n.Content); i += 2 {
		key := n.Content[i]
		if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
			return fmt.Errorf("line %d: a key must be plain text", key.Line)
		}
		if depth > 0 && key.Style == 0 && key.Value != "cluster" && slices.Contains(topKeys, key.Value) {
			return fmt.Errorf("line %d: %s is indented, and under scopes it would be a grant; move it to the left, or quote it if it names a scope", key.Line, key.Value)
		}
		if i > 0 {
			out.WriteByte(',')
		}
		writeString(out, key.Value)
		out.WriteByte(':')
		if err := writeJSON(out, n.Content[i+1], depth+1); err != nil {
			return err
		}
	}
	out.WriteByte('}')
	return nil
}

func writeSequence(out *bytes.Buffer, n *yaml.Node, depth int) error {
	out.WriteByte('[')
	for i, item := range n.Content {
		if item.Kind == yaml.MappingNode || item.Kind == yaml.SequenceNode {
			return fmt.Errorf("line %d: YAML does not read this item as text; write host:port without a space, and %s", item.Line, quoteHint)
		}
		if i > 0 {
			out.WriteByte(',')
		}
		if err := writeJSON(out, item, depth+1); err != nil {
			return err
		}
	}
	out.WriteByte(']')
	return nil
}

func writeString(out *bytes.Buffer, s string) {
	quoted, _ := json.Marshal(s) // a string always encodes
	out.Write(quoted)
}
