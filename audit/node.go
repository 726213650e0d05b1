package audit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A node is a schema at its place in a resource.
type node struct {
	crdschema.Node
	parent *node
	step   string // a field's name, fieldpath.EachItem or fieldpath.EachValue; "" at the root
}

// children returns the nodes directly below n. Those of the root are all named fields.
func (n *node) children() []*node {
	var children []*node
	for _, step := range n.Steps() {
		if n.parent != nil || !fieldpath.IsCollection(step) {
			children = append(children, &node{n.Child(step), n, step})
		}
	}
	return children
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
	mention := regexp.MustCompile(`\.\??` + regexp.QuoteMeta(n.field().step) + `\b`)
	inField := true
	for at := n; at.parent != nil; at = at.parent {
		inField = inField && fieldpath.IsCollection(at.step)
		for _, constraint := range at.parent.Constraints() {
			if strings.HasPrefix(constraint, "CEL: ") && (inField || mention.MatchString(constraint)) {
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

var (
	// lowerToUpper and acronymEnd find the two breaks in "tokenURLParams".
	lowerToUpper = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	acronymEnd   = regexp.MustCompile(`([A-Z])([A-Z](?:[a-z]{2}|[a-rt-z]))`) // but not inside "URLs"
	// joinedWord splits a name such as "baseurl", which is written as one word.
	joinedWord = regexp.MustCompile(`([a-z]{3,})((?:url|endpoint|address|server|host|proxy)(?:e?s)?)$`)
	separators = strings.NewReplacer("_", " ", "-", " ", ".", " ", "/", " ")
)

// words splits the name of n's field into lower-case words. There is at least one.
func (n *node) words() []string {
	name := lowerToUpper.ReplaceAllString(n.field().step, "$1 $2")
	name = strings.ToLower(acronymEnd.ReplaceAllString(name, "$1 $2"))
	name = joinedWord.ReplaceAllString(separators.Replace(name), "$1 $2")
	if words := strings.Fields(name); len(words) > 0 {
		return words
	}
	return []string{""}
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

var sentenceEnd = regexp.MustCompile(`\.( |$)| \(defaults? `)

// summary returns the first sentence of the description. Later ones often speak of other fields.
func (n *node) summary() string {
	return sentenceEnd.Split(strings.NewReplacer("e.g.", "eg", "e.g", "eg", "i.e.", "ie").Replace(n.description()), 2)[0]
}
