package audit

import (
	"regexp"
	"slices"
	"strings"
)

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
