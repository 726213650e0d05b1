package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parse returns the documents of YAML or JSON text. With an error it returns those that came before.
func parse(content string) ([]*yaml.Node, error) {
	converted, jsonErr := jsonToYAML(content)
	if jsonErr == nil {
		content = converted
	}
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil && jsonErr != nil && len(documents) == 0 && startsAsJSON.MatchString(content):
			return nil, withPasteHint(jsonErr, content)
		case err != nil:
			return documents, withPasteHint(err, content)
		}
		if jsonErr == nil {
			return document.Content[0].Content, nil
		}
		documents = append(documents, document.Content...)
	}
}

var startsAsJSON = regexp.MustCompile(`\A\s*[{\[]`)

// jsonToYAML rewrites a stream of JSON values as one YAML sequence with the same
// line numbers. JSON is YAML, apart from several values in a row and a few
// characters in strings, such as a pair of UTF-16 escapes.
func jsonToYAML(content string) (string, error) {
	var values []string
	for decoder := json.NewDecoder(strings.NewReader(content)); ; {
		start := decoder.InputOffset()
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			break
		}
		if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
			return "", fmt.Errorf("json: line %d: %w", lineAt(content, int(syntaxErr.Offset)), err)
		}
		if err != nil {
			return "", fmt.Errorf("json: %w", err)
		}
		values = append(values, content[start:decoder.InputOffset()])
	}
	return "[" + requote(strings.Join(values, ",")) + "]", nil
}

// requote writes each string in valid JSON with Go's escapes, all of which YAML has too.
func requote(content string) string {
	var b strings.Builder
	for {
		start := strings.IndexByte(content, '"')
		if start < 0 {
			return b.String() + content
		}
		var s string
		decoder := json.NewDecoder(strings.NewReader(content[start:]))
		_ = decoder.Decode(&s) // the caller has checked it
		b.WriteString(content[:start] + strconv.Quote(s))
		content = content[start+int(decoder.InputOffset()):]
	}
}

// pasteMistakes are what copying from a web page or a chat leaves in a manifest.
var pasteMistakes = []struct{ pattern, name string }{
	{"(?m)^```", "a Markdown fence"},
	{`(?m)(^ *|:)\x{a0}`, "a no-break space"},
	{`(?m)^[ \t]*//`, "a // comment"},
	{`(?m)\A[^{\[](?s:.*?)^ *\t`, "a tab in its indentation"},
}

func withPasteHint(err error, content string) error {
	for _, mistake := range pasteMistakes {
		if at := regexp.MustCompile(mistake.pattern).FindStringIndex(content); at != nil {
			return fmt.Errorf("%w (line %d has %s)", err, lineAt(content, at[1]), mistake.name)
		}
	}
	return err
}

func lineAt(content string, offset int) int {
	return 1 + strings.Count(content[:min(offset, len(content))], "\n")
}
