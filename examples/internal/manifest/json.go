package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads a stream of JSON values into the nodes that YAML would give.
// A YAML parser cannot: it takes neither several values in a row nor every escape.
func parseJSON(content string) ([]*yaml.Node, error) {
	// The first pass finds syntax errors, and bounds the depth for the second.
	var count int
	for decoder := json.NewDecoder(strings.NewReader(content)); ; count++ {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			break
		}
		if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("json: line %d: %w", 1+strings.Count(content[:min(int(syntaxErr.Offset), len(content))], "\n"), err)
		}
		if err != nil {
			return nil, fmt.Errorf("json: %w", err)
		}
	}

	r := jsonReader{Decoder: json.NewDecoder(strings.NewReader(content)), content: content, line: 1}
	r.UseNumber()
	documents := make([]*yaml.Node, count)
	for i := range documents {
		var err error
		if documents[i], err = r.node(); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

type jsonReader struct {
	*json.Decoder
	content string
	offset  int64 // up to which lines have been counted
	line    int
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	r.line += strings.Count(r.content[r.offset:r.InputOffset()], "\n")
	r.offset = r.InputOffset()

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Tag, node.Value = "!!null", ""
	case string:
		node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
	case json.Delim:
		if node.Kind, node.Value = yaml.SequenceNode, ""; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.More() {
			child, err := r.node()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.Token() // the closing bracket
	}
	return node, err
}
