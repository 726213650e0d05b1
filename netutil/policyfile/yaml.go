package policyfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/document"
	"github.com/dialfence/dialfence/internal/text"
)

// parseYAML returns the one document of content.
func parseYAML(content string) (*document.Node, error) {
	if err := checkLines(content); err != nil {
		return nil, err
	}
	root, err := parseDocument(content)
	if err != nil {
		return nil, err
	}
	c := converter{grants: map[string]*document.Node{}}
	return c.convert(root, position{})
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

// A converter checks YAML nodes and turns them into those of package document. It
// keeps each scalar as it was typed, so that YAML cannot turn the namespace "no"
// or "007", or the port "0443", into something else.
type converter struct {
	copiedEntries, copiedBytes int                       // what aliases have added
	grants                     map[string]*document.Node // by grantKey; scopes with the same grant share one
}

// A position says where in the document a node is.
type position struct {
	topKey  string // the key of the file that it is under; "" for the root
	depth   int    // the mappings and sequences around it
	inAlias bool
}

func (c *converter) convert(n *yaml.Node, at position) (*document.Node, error) {
	switch {
	case at.depth > maxDepth:
		return nil, fmt.Errorf("line %d: nested too deeply", n.Line)
	case c.copiedBytes > 2*allowlist.MaxBytes || c.copiedEntries > maxItems:
		return nil, errExpansion
	case n.Kind == yaml.AliasNode:
		at.inAlias = true
		return c.convert(n.Alias, at)
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		// "!10.0.0.1" is a tag on an empty value, which would vanish from its list.
		return nil, fmt.Errorf("line %d: %s is a YAML tag; %s", n.Line, text.Quote(n.Tag), noNegation)
	case n.Anchor != "" && n.ShortTag() == "!!null":
		return nil, fmt.Errorf("line %d: the anchor %s has no value", n.Line, text.Quote(n.Anchor))
	}
	if at.inAlias {
		c.copiedEntries += max(countWords(n.Value), 1)
		c.copiedBytes += len(n.Value)
	}
	switch n.Kind {
	case yaml.MappingNode:
		return c.convertMapping(n, at)
	case yaml.SequenceNode:
		return c.convertSequence(n, at)
	}
	return convertScalar(n, at)
}

func convertScalar(n *yaml.Node, at position) (*document.Node, error) {
	switch {
	case n.ShortTag() == "!!null":
		return &document.Node{}, nil
	case at.topKey == "tests":
	case n.ShortTag() == "!!bool":
		var b bool
		if err := n.Decode(&b); err != nil {
			return nil, fmt.Errorf("line %d: write true or false", n.Line)
		}
		return &document.Node{Kind: document.Bool, Text: strconv.FormatBool(b)}, nil
	case n.Style&yaml.LiteralStyle == 0 && strings.Contains(n.Value, "#"):
		return nil, fmt.Errorf("line %d: a # inside text whose lines YAML joins would swallow the entries after it; start the text with | or write a list", n.Line)
	}
	return &document.Node{Kind: document.Text, Text: n.Value}, nil
}

func countWords(s string) (count int) {
	for range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		count++
	}
	return count
}

func (c *converter) convertMapping(n *yaml.Node, at position) (*document.Node, error) {
	mapping := &document.Node{Kind: document.Mapping}
	convert := c.convert
	if at.depth == 1 && at.topKey == "scopes" {
		convert = c.convertGrant
	}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if err := checkKey(key, value, at); err != nil {
			return nil, err
		}
		inner := at
		inner.depth++
		if at.depth == 0 {
			inner.topKey = key.Value
		}
		item, err := convert(value, inner)
		if err != nil {
			return nil, err
		}
		mapping.Keys, mapping.Items = append(mapping.Keys, key.Value), append(mapping.Items, item)
	}
	return mapping, nil
}

func checkKey(key, value *yaml.Node, at position) error {
	if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
		return fmt.Errorf("line %d: a key must be plain text", key.Line)
	}
	if at.depth == 0 || at.topKey == "tests" || key.Style != 0 {
		return nil
	}
	misplaced := slices.Contains(policyKeys, key.Value)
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

// convertGrant returns the node of an earlier scope, if that has the same grant.
func (c *converter) convertGrant(grant *yaml.Node, at position) (_ *document.Node, err error) {
	key := grantKey(grant)
	if c.grants[key] == nil {
		c.grants[key], err = c.convert(grant, at)
	}
	return c.grants[key], err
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

func (c *converter) convertSequence(n *yaml.Node, at position) (_ *document.Node, err error) {
	holdsTests := at.depth == 1 && at.topKey == "tests"
	at.depth++
	sequence := &document.Node{Kind: document.Sequence, Items: make([]*document.Node, len(n.Content))}
	for i, item := range n.Content {
		if item.Kind == yaml.MappingNode && !holdsTests || item.Kind == yaml.SequenceNode {
			return nil, fmt.Errorf("line %d: YAML does not read this item as text; write host:port without a space, and %s", item.Line, quoteHint)
		}
		if sequence.Items[i], err = c.convert(item, at); err != nil {
			return nil, err
		}
	}
	return sequence, nil
}

const (
	quoteHint  = "quote an entry that starts with *, [ or a colon, or ends in a colon"
	noNegation = "there is no negation, so put exceptions under deny"
)

// lines yields the number and text of each line, for every line end that YAML knows.
func lines(s string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for number := 1; ; number++ {
			end := strings.IndexAny(s, "\n\r\u0085\u2028\u2029")
			if end < 0 {
				yield(number, s)
				return
			}
			if !yield(number, s[:end]) {
				return
			}
			_, size := utf8.DecodeRuneInString(s[end:])
			if strings.HasPrefix(s[end:], "\r\n") {
				size++
			}
			s = s[end+size:]
		}
	}
}

var (
	// negation matches the mark in "! entry", outside a comment. YAML drops that mark without a trace.
	negation = regexp.MustCompile(`^([^#]*[ \t\[,:])?!(\s|$)`)

	// nestedBlocks matches a line that opens a block inside a block, as in "- - a".
	// One line can open thousands, and each takes memory.
	nestedBlocks = regexp.MustCompile(`^\s*(-\s+-|([-?:]\s+){2}[-?:])(\s|$)`)
)

// checkLines refuses the lines that must not reach the YAML package.
func checkLines(content string) error {
	for number, line := range lines(content) {
		switch {
		case strings.Contains(line, "!") && negation.MatchString(line):
			return fmt.Errorf("line %d: %s", number, noNegation)
		case nestedBlocks.MatchString(line):
			return fmt.Errorf("line %d: nested too deeply; write one dash before each entry", number)
		}
	}
	return nil
}

// A syntaxError is an error of the YAML package.
type syntaxError struct{ error }

// oddSpace matches the spaces and invisible marks that come with text copied from a web page or a chat.
const oddSpace = `[\x{a0}\x{2000}-\x{200b}\x{202f}\x{205f}\x{2060}\x{3000}\x{feff}]`

// likelyCauses are the usual reasons for a file not to load. They are looked for
// only in a file that failed, since some of them are harmless inside a list.
var likelyCauses = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile("^\\s*(```|~~~)"), "this is a Markdown code fence; remove it and the one that pairs with it"},
	{regexp.MustCompile(`^ *(-|[^\s#]+:)? *` + oddSpace), "there is a no-break space or a similar character, which YAML does not read as a space; retype the spaces on this line"},
	{regexp.MustCompile(`^\s*/[/*]`), "a comment starts with #, not with a slash"},
	{regexp.MustCompile(`^(` + strings.Join(policyKeys, "|") + `|tests):\S`), "a space must follow the colon of a key"},
}

var (
	tabIndent = regexp.MustCompile(`^ *(- *)?\t\s*[^\s#]`)

	// tabError matches what the YAML package says of such a line. Tabs are valid
	// in JSON and inside brackets, so they are no cause of any other error.
	tabError = regexp.MustCompile(`cannot start any token|tab character`)
)

// explain adds the likely cause to the error for a YAML file, if it finds one.
func explain(content string, err error) error {
	if err == nil || errors.Is(err, errExpansion) {
		return err // that error names its cause, and such a file has many lines to search
	}
	_, isSyntax := errors.AsType[syntaxError](err)
	mayBeTab := isSyntax && tabError.MatchString(err.Error())
	for number, line := range lines(content) {
		if mayBeTab && tabIndent.MatchString(line) {
			return fmt.Errorf("line %d: there is a tab, and YAML indents with spaces only; replace it with spaces (%w)", number, err)
		}
		for _, likely := range likelyCauses {
			if likely.line.MatchString(line) {
				return fmt.Errorf("line %d: %s (%w)", number, likely.cause, err)
			}
		}
	}
	if isSyntax && strings.ContainsAny(content, "*[") {
		return fmt.Errorf("%w (%s)", err, quoteHint)
	}
	return err
}
