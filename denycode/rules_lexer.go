package denycode

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dialfence/dialfence/internal/text"
)

// A lexer splits text into directives as nginx does. White space separates
// words, quotes may surround one, and ";" ends the directive. A "#" starts a
// comment only where a word could start, and only a line feed ends it.
type lexer struct {
	rest string
	line int32 // the line on which rest starts
}

type word struct {
	text string
	line int32
}

// A directive is the words before a ";".
type directive struct {
	words      [4]word // one more than any rule has; further ones are dropped
	count      int
	terminated bool // false if the text ended before the ";"
}

// next returns the next directive. At the end of the text, it has no words and
// is not terminated. An error is at l.line, and nothing after it can be read.
func (l *lexer) next() (directive, error) {
	var d directive
	for {
		if err := l.skipSpaceAndComments(); err != nil || l.rest == "" {
			return d, err
		}
		if l.rest[0] == ';' {
			l.rest, d.terminated = l.rest[1:], true
			return d, nil
		}
		w, err := l.word()
		if err != nil {
			return d, err
		}
		if d.count < len(d.words) {
			d.words[d.count] = w
			d.count++
		}
	}
}

// skipSpaceAndComments moves to the next word or ";", or to the end of the text.
func (l *lexer) skipSpaceAndComments() error {
	for {
		trimmed := strings.TrimLeftFunc(l.rest, unicode.IsSpace)
		l.line += int32(strings.Count(l.rest[:len(l.rest)-len(trimmed)], "\n"))
		if l.rest = trimmed; !strings.HasPrefix(l.rest, "#") {
			return nil
		}
		comment, _, _ := strings.Cut(l.rest, "\n")
		if hidesRule(comment) {
			return errors.New("a comment runs past a lone carriage return and hides the rule after it; save the file with LF or CRLF line ends")
		}
		l.rest = l.rest[len(comment):]
	}
}

// hidesRule reports whether an editor would show part of a comment as a rule on
// a line of its own. nginx skips that rule, which may be the "deny all".
func hidesRule(comment string) bool {
	_, hidden, _ := strings.Cut(comment, "\r")
	for line := range strings.SplitSeq(hidden, "\r") {
		line = strings.TrimLeft(strings.TrimSpace(line), `"'`)
		if strings.HasPrefix(line, "allow") || strings.HasPrefix(line, "deny") {
			return true
		}
	}
	return false
}

// word reads the word that l.rest starts with.
func (l *lexer) word() (word, error) {
	quote := l.rest[:1]
	if quote != `"` && quote != "'" {
		end := strings.IndexFunc(l.rest, endsWord)
		if end < 0 {
			end = len(l.rest)
		}
		w := word{l.rest[:end], l.line}
		l.rest = l.rest[end:]
		return w, nil
	}

	inside, after, closed := strings.Cut(l.rest[1:], quote)
	if !closed || strings.Contains(inside, "\n") {
		return word{}, errors.New("a quote is not closed")
	}
	if next, _ := utf8.DecodeRuneInString(after); after != "" && !endsWord(next) {
		return word{}, fmt.Errorf(`a space or ";" must follow the quoted %s`, text.Quote(inside))
	}
	l.rest = after
	return word{inside, l.line}, nil
}

func endsWord(r rune) bool { return r == ';' || unicode.IsSpace(r) }
