// Package document reads JSON and YAML as one tree of nodes, so that a type needs
// only one table of [Fields] for both formats and for its JSON Schema.
//
// It is stricter than encoding/json and the YAML packages, which ignore unknown
// keys and let a repeated key win. In a policy, either could drop a rule.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A Kind is the type of a Node.
type Kind uint8

// The kinds. A number is Text, so that the port 0443 or the namespace 007 stays as it was typed.
const (
	Null Kind = iota
	Text
	Bool
	Sequence
	Mapping
)

// A Node is one value of a document. The zero Node is null.
type Node struct {
	Kind  Kind
	Text  string   // of Text; "true" or "false" for Bool
	Items []*Node  // of a Sequence, or the values of a Mapping
	Keys  []string // of a Mapping, in order and with any repeats

	// Native, if not nil, decodes the value as the user's own YAML package does.
	Native func(target any) error
}

// FromJSON reads one JSON value.
func FromJSON(data []byte) (*Node, error) {
	if !json.Valid(data) { // this also limits the depth
		return nil, json.Unmarshal(data, new(json.RawMessage))
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return readJSON(dec), nil
}

// readJSON reads the next value of valid JSON.
func readJSON(dec *json.Decoder) *Node {
	token, _ := dec.Token()
	switch token := token.(type) {
	case string:
		return &Node{Kind: Text, Text: token}
	case json.Number:
		return &Node{Kind: Text, Text: token.String()}
	case bool:
		return &Node{Kind: Bool, Text: fmt.Sprint(token)}
	case json.Delim:
		n := &Node{Kind: Sequence}
		if token == '{' {
			n.Kind = Mapping
		}
		for dec.More() {
			if n.Kind == Mapping {
				n.Keys = append(n.Keys, readJSON(dec).Text)
			}
			n.Items = append(n.Items, readJSON(dec))
		}
		_, _ = dec.Token() // the closing bracket
		return n
	}
	return &Node{}
}

// UnmarshalYAML fills in n from yaml.v2 or yaml.v3.
func (n *Node) UnmarshalYAML(decode func(any) error) error {
	n.Native = decode
	var items []Node
	var members map[string]Node
	switch {
	case decode(&n.Text) == nil:
		n.Kind = Text
	case decode(&items) == nil:
		n.Kind = Sequence
		for i := range items {
			n.Items = append(n.Items, &items[i])
		}
	default:
		if err := decode(&members); err != nil {
			return err
		}
		n.Kind, n.Keys = Mapping, slices.Sorted(maps.Keys(members))
		for _, key := range n.Keys {
			n.Items = append(n.Items, new(members[key]))
		}
	}
	return nil
}

var errNotText = errors.New("expected text, or a list of it")

// Decode stores text in a *string, or a sequence of it in a *[]string, as an
// UnmarshalYAML method expects of its argument. A null item is "".
func (n *Node) Decode(target any) error {
	if s, ok := target.(*string); ok && n.Kind == Text {
		*s = n.Text
		return nil
	}
	list, ok := target.(*[]string)
	if !ok || n.Kind != Sequence {
		return errNotText
	}
	for _, item := range n.Items {
		if item.Kind > Text {
			return errNotText
		}
		*list = append(*list, item.Text)
	}
	return nil
}

// EachText calls add with the text of a scalar, or of each one in a sequence.
func (n *Node) EachText(add func(string) error) error {
	items := []*Node{n}
	if n.Kind == Sequence {
		items = n.Items
	}
	for _, item := range items {
		if item.Kind > Bool {
			return errNotText
		}
		if err := add(item.Text); err != nil {
			return err
		}
	}
	return nil
}

// Bool stores true or false in target. null leaves it as it is.
func (n *Node) Bool(target *bool) error {
	switch {
	case n.Kind == Bool:
		*target = n.Text == "true"
	case n.Kind != Null && (n.Native == nil || n.Native(target) != nil):
		return errors.New("write true or false, without quotes")
	}
	return nil
}
