package learn

// This file adds lines to a policy file. Encoding the parsed file again would
// change its blank lines, indentation and quotes, and so hide the change in a diff.

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// addEntries returns file with a line for each candidate, at the end of its list.
func addEntries(file string, candidates []*candidate) (string, error) {
	if len(candidates) == 0 {
		return file, nil
	}
	additions := byScope(candidates)
	for _, edit := range []func(*editor, map[string][]*candidate) error{(*editor).unfold, (*editor).insert} {
		e, err := newEditor(file)
		if err != nil {
			return "", err
		}
		if err := edit(e, additions); err != nil {
			return "", err
		}
		file = strings.Join(e.lines, "")
	}
	return file, nil
}

// An editor has a file's lines and its nodes. An edit changes the text of
// elements of lines and never their number, so that the nodes' positions hold.
type editor struct {
	lines    []string
	newline  string
	document yaml.Node
	root     *yaml.Node
	top      map[string]pair
	scopes   map[string]pair
}

// A pair is a key with its value. Both are nil if the key is missing.
type pair struct{ key, value *yaml.Node }

// yamlLine matches one line as the parser counts them.
var yamlLine = regexp.MustCompile(`.*?(\r\n|[\r\n\x{85}\x{2028}\x{2029}])`)

func newEditor(file string) (*editor, error) {
	e := &editor{newline: newlineOf(file)}
	if err := yaml.Unmarshal([]byte(file), &e.document); err != nil {
		return nil, err
	}
	e.lines = yamlLine.FindAllString(withFinalNewline(file), -1)
	e.root = e.document.Content[0]
	e.top = pairs(e.root)
	e.scopes = pairs(e.top["scopes"].value)
	return e, nil
}

func pairs(mapping *yaml.Node) map[string]pair {
	all := map[string]pair{}
	for i := 0; mapping != nil && i+1 < len(mapping.Content); i += 2 {
		all[mapping.Content[i].Value] = pair{mapping.Content[i], mapping.Content[i+1]}
	}
	return all
}

// list returns the list of a scope, or allow for "".
func (e *editor) list(scope string) pair {
	if scope == "" {
		return e.top["allow"]
	}
	return e.scopes[scope]
}

// unfold rewrites each value to which no line can be added, such as [a, b], with one item on each line.
func (e *editor) unfold(additions map[string][]*candidate) error {
	var changed []pair
	rewriteAll := e.root.Style&yaml.FlowStyle != 0
	scopes, scopesChanged := e.top["scopes"], false
	if hasScopes := len(additions) > 1 || additions[""] == nil; hasScopes && scopes.key != nil {
		if scopesChanged = scopes.unfold(yaml.MappingNode); scopesChanged {
			changed = append(changed, scopes)
		}
	}
	for scope := range additions {
		list := e.list(scope)
		if list.key == nil {
			continue
		}
		// An entry in a list that has an anchor would be granted to each of its aliases too.
		if list.value.Anchor != "" {
			rewriteAll = true
			expandAliases(e.root)
		}
		if list.unfold(yaml.SequenceNode) && (scope == "" || !scopesChanged) {
			changed = append(changed, list)
		}
	}
	if rewriteAll {
		e.root.Style = 0
		encoded, err := e.encode(&e.document, 0)
		e.lines = []string{encoded}
		return err
	}
	for _, p := range changed {
		first, last := p.key.Line-1, e.lastLine(p.key)
		p.key.HeadComment, p.key.FootComment, p.value.FootComment = "", "", "" // they lie outside these lines
		encoded, err := e.encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{p.key, p.value}}, p.key.Column-1)
		if err != nil {
			return err
		}
		clear(e.lines[first : last+1])
		e.lines[first] = encoded
	}
	return nil
}

// unfold makes the value a block of this kind, or nothing at all if it is empty. It reports whether that is a change.
func (p pair) unfold(kind yaml.Kind) bool {
	v := p.value
	isBlock := v.Kind == kind && v.Style&yaml.FlowStyle == 0 || v.Style&yaml.LiteralStyle != 0 && v.Value != ""
	if isBlock || v.Tag == "!!null" && v.Value == "" {
		return false
	}
	p.key.LineComment += v.LineComment
	if v.Kind == yaml.AliasNode {
		*v = *clone(v)
	}
	v.LineComment = ""
	switch {
	case v.Tag == "!!null" || v.Value == "" && len(v.Content) == 0:
		*v = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	case v.Kind == yaml.ScalarNode:
		*v = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{clone(v)}}
	default:
		v.Style = 0
	}
	return true
}

// clone returns a copy of what n stands for, without anchors and aliases.
func clone(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	c := *n
	c.Anchor, c.Content = "", nil
	for _, child := range n.Content {
		c.Content = append(c.Content, clone(child))
	}
	return &c
}

// expandAliases puts a copy in the place of each alias below n.
func expandAliases(n *yaml.Node) {
	if n.Kind == yaml.AliasNode {
		*n = *clone(n)
	}
	n.Anchor = ""
	for _, child := range n.Content {
		expandAliases(child)
	}
}

func (e *editor) encode(n *yaml.Node, indent int) (string, error) {
	var encoded, indented strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	err := encoder.Encode(n)
	for line := range strings.Lines(encoded.String()) {
		indented.WriteString(e.line(indent, strings.TrimSuffix(line, "\n")))
	}
	return indented.String(), err
}

// insert adds the lines, after unfold has made room for them.
func (e *editor) insert(additions map[string][]*candidate) error {
	top := e.root.Column - 1
	scopeIndent := top + 2
	scopes := e.top["scopes"]
	if len(e.scopes) > 0 {
		scopeIndent = scopes.value.Content[0].Column - 1
	}
	added := map[int]string{} // by the line that they follow
	var newAllow, newScopes strings.Builder
	for _, scope := range slices.Sorted(maps.Keys(additions)) {
		switch list := e.list(scope); {
		case list.key != nil:
			indent, dash := list.key.Column+1, "- "
			if list.value.Kind == yaml.SequenceNode {
				indent = list.value.Column - 1
			} else if list.value.Style&yaml.LiteralStyle != 0 {
				firstText := slices.IndexFunc(e.lines[list.value.Line:], func(line string) bool { return strings.TrimSpace(line) != "" })
				indent, dash = indentOf(e.lines[list.value.Line+firstText]), ""
			}
			added[e.lastLine(list.key)] += e.entries(indent, dash, additions[scope])
		case scope == "":
			newAllow.WriteString(e.line(top, "allow:") + e.entries(top+2, "- ", additions[scope]))
		default:
			newScopes.WriteString(e.line(scopeIndent, quoteKey(scope)+":") + e.entries(scopeIndent+2, "- ", additions[scope]))
		}
	}
	end := e.lastLine(e.root.Content[len(e.root.Content)-2])
	if scopes.key != nil {
		added[e.lastLine(scopes.key)] += newScopes.String()
	}
	added[end] += newAllow.String()
	if scopes.key == nil && newScopes.Len() > 0 {
		added[end] += e.line(top, "scopes:") + newScopes.String()
	}
	for i, lines := range added {
		e.lines[i] += lines
	}
	return nil
}

// lastLine returns the index of the last line of a key's value, without the comments and blank lines after it.
func (e *editor) lastLine(key *yaml.Node) int {
	last := key.Line - 1
	for i := key.Line; i < len(e.lines); i++ {
		switch content, depth := strings.TrimSpace(e.lines[i]), indentOf(e.lines[i])-(key.Column-1); {
		case content == "" || content[0] == '#':
		case depth > 0 || content[0] == ']' || content[0] == '}' || depth == 0 && (content == "-" || strings.HasPrefix(content, "- ")):
			last = i
		default:
			return last
		}
	}
	return last
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func (e *editor) line(indent int, text string) string {
	return strings.Repeat(" ", indent) + text + e.newline
}

func (e *editor) entries(indent int, dash string, candidates []*candidate) string {
	var b strings.Builder
	for _, c := range candidates {
		entry := c.target
		if dash != "" && entry[0] == '[' {
			entry = strconv.Quote(entry)
		}
		b.WriteString(e.line(indent, dash+entry+" # "+c.seen()))
	}
	return b.String()
}

var (
	plainKey    = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	reservedKey = regexp.MustCompile(`^(y|n|yes|no|on|off|true|false|null)$`)
)

func quoteKey(key string) string {
	if plainKey.MatchString(key) && !reservedKey.MatchString(key) {
		return key
	}
	return strconv.QuoteToASCII(key)
}

const undecidedMark = "# Not added: "

// addUndecided returns file with a comment at its end for each of notes that it does not have yet.
func addUndecided(file string, notes []string) string {
	withoutSource := func(note string) string {
		what, where, _ := strings.Cut(strings.TrimSpace(note), "; seen in ")
		if strings.HasPrefix(what, "a value") {
			return what + where
		}
		return what
	}
	has := map[string]bool{}
	for line := range strings.Lines(file) {
		if note, ok := strings.CutPrefix(line, undecidedMark); ok {
			has[withoutSource(note)] = true
		}
	}
	var b strings.Builder
	for _, note := range notes {
		if !has[withoutSource(note)] {
			b.WriteString(undecidedMark + note + "\n")
		}
	}
	if b.Len() == 0 {
		return file
	}
	return withFinalNewline(file) + strings.ReplaceAll(b.String(), "\n", newlineOf(file))
}

func newlineOf(file string) string {
	if strings.Contains(file, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func withFinalNewline(file string) string {
	if strings.HasSuffix(file, "\n") {
		return file
	}
	return file + newlineOf(file)
}
