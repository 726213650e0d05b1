package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/internal/text"
)

// Read returns the objects in up to 64 MiB of YAML or JSON, with the items of a
// List or of a top-level array in its place.
//
// A parsed value takes far more memory than its text, so a large file that is
// several times as dense as any manifest, such as [a,a,a,…], is refused.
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
	if n := countSeparators(content); n > 200_000+len(content)/5 {
		return nil, fmt.Errorf("it has about %d values in %d KiB, far more than Kubernetes objects have; leave out the long list", n, len(content)>>10)
	}

	c := collector{file: &file{size: len(content), mappings: map[*yaml.Node]mapping{}}}
	documents, syntaxErr := parse(content)
	err = cmp.Or(c.addAll(documents, Object{}), syntaxErr)
	if err == nil && len(c.repeatedKinds) > 0 {
		err = &DuplicateKeysError{c.repeatedKinds}
	}
	return c.objects, err
}

// countSeparators estimates the number of values in content, without parsing it.
func countSeparators(content string) (n int) {
	for i := range len(content) - 1 {
		switch content[i] {
		case ',', '[', '{':
			n++
		case '-', ':', '?':
			if next := content[i+1]; next <= ' ' || next >= utf8.RuneSelf { // it may be a space or a line break
				n++
			}
		}
	}
	return n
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

// parse returns the documents of YAML or JSON text. With an error it returns those that came before.
func parse(content string) ([]*yaml.Node, error) {
	jsonErr := checkJSON(content)
	if jsonErr == nil {
		return (&jsonParser{rest: content, line: 1}).values(), nil
	}
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil && len(documents) == 0 && startsAsJSON.MatchString(content):
			return nil, withPasteHint(jsonErr, content)
		case err != nil:
			return documents, withPasteHint(err, content)
		}
		documents = append(documents, document.Content...)
	}
}

var startsAsJSON = regexp.MustCompile(`\A\s*[{\[]`)

// checkJSON returns nil if content is a stream of JSON values.
func checkJSON(content string) error {
	if json.Valid([]byte(content)) { // one value, as from kubectl, needs no Decoder
		return nil
	}
	for decoder := json.NewDecoder(strings.NewReader(content)); ; {
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("json: line %d: %w", lineAt(content, int(syntaxErr.Offset)), err)
		}
		if err != nil {
			return fmt.Errorf("json: %w", err)
		}
	}
}

// A jsonParser turns valid JSON into the nodes that YAML gives. The YAML parser itself
// is several times slower, and refuses values in a row and pairs of UTF-16 escapes.
type jsonParser struct {
	rest string
	line int
}

// values returns the values up to the next unmatched bracket, or the end.
func (p *jsonParser) values() (nodes []*yaml.Node) {
	for p.rest != "" {
		token := p.next()
		switch token[0] {
		case '\n':
			p.line++
		case ' ', '\t', '\r', ',', ':':
		case ']', '}':
			return nodes
		case '[':
			list := &yaml.Node{Kind: yaml.SequenceNode, Line: p.line}
			list.Content = p.values()
			nodes = append(nodes, list)
		case '{':
			object := &yaml.Node{Kind: yaml.MappingNode, Line: p.line}
			object.Content = p.values()
			nodes = append(nodes, object)
		case '"':
			s := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: token[1 : len(token)-1], Line: p.line}
			if strings.Contains(token, `\`) {
				_ = json.Unmarshal([]byte(token), &s.Value) // it is valid
			}
			nodes = append(nodes, s)
		default:
			literal := &yaml.Node{Kind: yaml.ScalarNode, Value: token, Line: p.line}
			literal.Tag = literal.ShortTag()
			nodes = append(nodes, literal)
		}
	}
	return nodes
}

// next takes a string, a literal, a run of spaces or one other character from the input.
func (p *jsonParser) next() string {
	end := 1
	switch c := p.rest[0]; {
	case c == '"':
		for ; p.rest[end] != '"'; end++ {
			if p.rest[end] == '\\' {
				end++
			}
		}
		end++
	case c == ' ':
		end = len(p.rest) - len(strings.TrimLeft(p.rest, " "))
	case c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z':
		end = len(p.rest) - len(strings.TrimLeft(p.rest, "+-.0123456789Eaeflnrstu"))
	}
	token := p.rest[:end]
	p.rest = p.rest[end:]
	return token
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
