package validate

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
)

// YAML returns the objects as one file for kubectl apply.
func (a Admission) YAML() ([]byte, error) {
	objects := []runtime.Object{a.Policy, a.Binding}
	if a.VersionGuard != nil {
		objects = append(objects, a.VersionGuard.Policy, a.VersionGuard.Binding)
	}

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, obj := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		var document yaml.Node
		if err := document.Encode(content); err != nil {
			return nil, err
		}
		useBlockStyle(&document)
		if err := encoder.Encode(&document); err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// useBlockStyle has each string with quotes in it written as a block, so that
// the quotes of a CEL expression are not doubled.
func useBlockStyle(node *yaml.Node) {
	if node.Style == yaml.SingleQuotedStyle && strings.Contains(node.Value, "'") {
		node.Style = yaml.LiteralStyle
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
