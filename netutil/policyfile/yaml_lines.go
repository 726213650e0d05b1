package policyfile

// This file looks at a file's lines for the mistakes that the YAML package
// accepts, or reports in words that do not name the cause.

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"
)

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
