// Package manifest reads Kubernetes manifests as people save them.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Documents returns the documents of YAML or JSON text. With an error it
// returns those that came before.
func Documents(content string) ([]*yaml.Node, error) {
	documents, err := parseDocuments(content)
	if err != nil {
		err = fmt.Errorf("%w%s", err, hint(content))
	}
	return documents, err
}

func parseDocuments(content string) ([]*yaml.Node, error) {
	var jsonErr error
	if start := strings.TrimSpace(content); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		documents, err := parseJSON(content)
		if jsonErr = err; err == nil {
			return documents, nil
		}
	}
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil && jsonErr != nil && len(documents) == 0:
			return nil, jsonErr
		case err != nil:
			return documents, err
		}
		documents = append(documents, document.Content...)
	}
}

// hint names what, in text that does not parse, is likely to have come from pasting.
func hint(content string) string {
	for _, slip := range [][2]string{
		{"(?m)^```", "a Markdown fence"},
		{`(?m)(^ *|:)\x{a0}`, "a no-break space"},
		{`(?m)^[ \t]*//`, "a // comment"},
		{`(?m)\A[^{\[](?s:.*?)^ *\t`, "a tab in its indentation"},
	} {
		if at := regexp.MustCompile(slip[0]).FindStringIndex(content); at != nil {
			return fmt.Sprintf(" (line %d has %s)", 1+strings.Count(content[:at[1]], "\n"), slip[1])
		}
	}
	return ""
}
