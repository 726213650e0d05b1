package audit

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A node is a schema at its place in a resource.
type node struct {
	crdschema.Node
	parent *node
	step   string // a field's name, fieldpath.EachItem or fieldpath.EachValue; "" at the root

	// What has been worked out so far.
	knownChildren []*node
	knownWords    []string
}

// children returns the nodes directly below n. Those of the root are all named fields.
func (n *node) children() []*node {
	if n.knownChildren == nil {
		for _, step := range n.Steps() {
			if n.parent != nil || !fieldpath.IsCollection(step) {
				n.knownChildren = append(n.knownChildren, &node{Node: n.Child(step), parent: n, step: step})
			}
		}
	}
	return n.knownChildren
}

// field returns n or, for an item or a map's value, the field that holds it.
func (n *node) field() *node {
	for fieldpath.IsCollection(n.step) {
		n = n.parent
	}
	return n
}

// owner returns the field around n's field, which is the root for a top-level one.
func (n *node) owner() *node {
	if n = n.field(); n.parent == nil {
		return n
	}
	return n.parent.field()
}

// has reports whether n is an object with all these fields.
func (n *node) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return n.Child(name) == nil })
}

func (n *node) isString() bool { return n.Type() == jsonvalue.String }

// keyword returns the value of a keyword such as "pattern", or "" if it is not a string.
func (n *node) keyword(name string) string {
	value, _ := n.Node[name].(string)
	return value
}

func (n *node) path() fieldpath.Path {
	if n.parent == nil {
		return nil
	}
	return n.parent.path().With(n.step)
}

// validation returns n's own constraints, the CEL rules of the list or map that
// holds it, and the CEL rules further out that mention it.
func (n *node) validation() []string {
	all := n.Constraints()
	mention := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.\??` + regexp.QuoteMeta(n.field().step) + `\b`) })
	inField := true
	for at := n; at.parent != nil; at = at.parent {
		inField = inField && fieldpath.IsCollection(at.step)
		for _, constraint := range at.parent.Constraints() {
			if strings.HasPrefix(constraint, "CEL: ") && (inField || mention().MatchString(constraint)) {
				all = append(all, constraint)
			}
		}
	}
	for i, constraint := range all {
		all[i] = oneLine(constraint)
	}
	return all
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// A wordSet holds lower-case words.
type wordSet map[string]bool

func newWordSet(words string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// has reports whether word, or the word of which it is the plural, is in s.
func (s wordSet) has(word string) bool {
	stem, isIES := strings.CutSuffix(word, "ies")
	return s[word] || s[strings.TrimSuffix(word, "s")] || s[strings.TrimSuffix(word, "es")] || isIES && s[stem+"y"]
}

func (s wordSet) hasPlural(word string) bool { return s.has(word) && !s[word] }

func (s wordSet) hasAny(words []string) bool { return slices.ContainsFunc(words, s.has) }

// joinedWords end a name such as "baseurl", which is written as one word.
var joinedWords = []string{"url", "endpoint", "address", "server", "host", "proxy"}

// words splits the name of n's field into lower-case words. There is at least one.
func (n *node) words() []string {
	if n = n.field(); n.knownWords == nil {
		n.knownWords = splitName(n.step)
	}
	return n.knownWords
}

func splitName(name string) []string {
	isLower := func(i int) bool { return i < len(name) && 'a' <= name[i] && name[i] <= 'z' }
	isUpper := func(i int) bool { return 'A' <= name[i] && name[i] <= 'Z' }
	var spaced []byte
	for i, c := range []byte(name) {
		if i > 0 && isUpper(i) {
			// These are the two breaks in "tokenURLParams". There is none in "URLs".
			afterWord := isLower(i-1) || '0' <= name[i-1] && name[i-1] <= '9'
			afterAcronym := isUpper(i-1) && isLower(i+1) && (name[i+1] != 's' || isLower(i+2))
			if afterWord || afterAcronym {
				spaced = append(spaced, ' ')
			}
		}
		spaced = append(spaced, c)
	}
	words := strings.FieldsFunc(strings.ToLower(string(spaced)), func(r rune) bool { return r <= ' ' || strings.ContainsRune("_-./", r) })
	if len(words) == 0 {
		return []string{""}
	}
	last := words[len(words)-1]
	for _, word := range joinedWords {
		if i := strings.LastIndex(last, word); i >= 3 && slices.Contains([]string{"", "s", "es"}, last[i+len(word):]) {
			return append(words[:len(words)-1], last[:i], last[i:])
		}
	}
	return words
}

func (n *node) lastWord() string {
	words := n.words()
	return words[len(words)-1]
}

// asides are the parts of a description that say nothing of the value: a mark
// such as "(optional)" at its start, and links to documentation.
var asides = regexp.MustCompile(`^\(?(optional|required)[).:] |^https?://\S*$|\b(see|more info|refer to|ref):? https?://\S*[^\s.]|\]\(https?://\S*\)`)

// description returns the description of n's field, in lower case, on one line and without asides.
func (n *node) description() string {
	return asides.ReplaceAllString(strings.ToLower(oneLine(n.field().keyword("description"))), "")
}

var (
	sentenceEnd   = regexp.MustCompile(`\.( |$)| \(defaults? `)
	abbreviations = strings.NewReplacer("e.g.", "eg", "e.g", "eg", "i.e.", "ie")
)

// summary returns the first sentence of the description. Later ones often speak of other fields.
func (n *node) summary() string {
	return sentenceEnd.Split(abbreviations.Replace(n.description()), 2)[0]
}
