package allowlist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/text"
)

// The limits of a List.
const (
	MaxEntries = 1_000_000 // entries as written, duplicates included
	MaxBytes   = 64 << 20  // bytes of text
)

var (
	errTooMany = errors.New("allowlist: more than the limit of 1,000,000 entries")
	errTooLong = errors.New("allowlist: the text is longer than the limit of 64 MiB")
	errShape   = errors.New("allowlist: a list is a string or an array of strings; in YAML, quote an entry that starts with * or [ or that has a colon and a space")
	errQuote   = errors.New("the quote is never closed; close it or remove it")
	errComment = errors.New("allowlist: on a single line, # would turn every entry after it into a comment; remove the comment, or put each entry on a line of its own")
	errArray   = errors.New("this looks like a JSON or YAML array, but the list is plain text here; remove the square brackets around the entries")
)

// Parse reads a list in the syntax that the package comment describes. Text
// without entries gives the empty List.
//
// The error gives the line, the text and the fix for each of the first 20 bad
// entries. With an error the List is empty.
func Parse(text string) (List, error) {
	entries, err := listSyntax.parseText(text)
	return newList(entries), err
}

// MustParse is like [Parse] but panics on an error. It is for lists in source code.
func MustParse(text string) List {
	l, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return l
}

// A syntax reads lists whose entries are of type T. List and URLs have the same
// separators, comments, quotes and limits.
type syntax[T any] struct {
	parse        func(word string) (T, error)
	explain      func(word string) error // a better error for a bad word, or nil; optional
	hasFragments bool                    // a # inside a word belongs to it, and starts no comment
}

var listSyntax = syntax[entry]{parse: parseEntry, explain: explainJoined}

// parseText reads one text.
func (x syntax[T]) parseText(text string) ([]T, error) {
	return x.parseTexts([]string{text}, func(_, line int) string { return fmt.Sprintf("line %d", line) })
}

// parseFlag reads the value of a flag. YAML joins the lines of a container's
// argument, and nothing then shows where a comment was meant to end.
func (x syntax[T]) parseFlag(text string) ([]T, error) {
	entries, err := x.parseText(text)
	line := strings.TrimSpace(text)
	if _, comment, _ := strings.Cut(line, "#"); err == nil && comment != "" && !strings.ContainsFunc(line, endsLine) {
		return nil, errComment
	}
	return entries, err
}

// parseJSON reads a JSON string or array of strings.
func (x syntax[T]) parseJSON(data []byte) ([]T, error) {
	if len(data) > 2*MaxBytes { // quotes and escapes take room too
		return nil, errTooLong
	}
	if bytes.HasPrefix(data, []byte("[")) && bytes.Count(data, []byte(",")) >= MaxEntries {
		return nil, errTooMany // before an array of that size is allocated
	}
	return x.parseDocument(func(v any) error { return json.Unmarshal(data, v) })
}

// parseDocument reads a string or an array of strings from a JSON or YAML decoder.
func (x syntax[T]) parseDocument(decode func(any) error) ([]T, error) {
	var items []string
	if decode(&items) == nil {
		return x.parseTexts(items, func(item, line int) string {
			if line == 1 {
				return fmt.Sprintf("item %d", item+1)
			}
			return fmt.Sprintf("item %d, line %d", item+1, line)
		})
	}
	var text string
	if decode(&text) != nil {
		return nil, errShape
	}
	return x.parseText(text)
}

// parseTexts reads several texts as one list. where names a line of a text, for errors.
func (x syntax[T]) parseTexts(texts []string, where func(item, line int) string) ([]T, error) {
	count, err := x.decodeAndCount(texts)
	if err != nil {
		return nil, err
	}

	entries := make([]T, 0, count)
	var errs []error
	bad := 0
	for item, s := range texts {
		entries = x.appendEntries(entries, s, func(line int, word string, err error) {
			bad++
			if bad <= errlist.Limit {
				errs = append(errs, fmt.Errorf("allowlist: %s: %w", where(item, line), x.describe(word, err)))
			}
		})
	}
	if bad > errlist.Limit {
		errs = append(errs, fmt.Errorf("allowlist: and %d more bad entries", bad-errlist.Limit))
	}
	if bad > 0 {
		return nil, errors.Join(errs...)
	}
	return entries, nil
}

// appendEntries appends the entries of one text, and reports each bad word.
func (x syntax[T]) appendEntries(entries []T, s string, report func(line int, word string, err error)) []T {
	var quotes quoteStripper
	for line, word := range words(s, x.hasFragments) {
		word = quotes.strip(line, word)
		if word == "" {
			continue
		}
		e, err := x.parse(word)
		switch {
		case err == nil:
			entries = append(entries, e)
		case startsArray(word):
			report(line, word, errArray)
			return entries // the rest of the array would only repeat the error
		default:
			report(line, word, err)
		}
	}
	if quotes.closer != "" {
		report(quotes.line, quotes.word, errQuote)
	}
	return entries
}

// describe returns the error for a bad word, with the word quoted.
func (x syntax[T]) describe(word string, err error) error {
	if x.explain != nil {
		if better := x.explain(word); better != nil {
			err = better
		}
	}
	return fmt.Errorf("%s: %w", text.Quote(redact(word)), err)
}

// decodeAndCount converts texts to UTF-8 in place and counts their entries, so
// that a list over a limit is refused before any memory is spent on it.
func (x syntax[T]) decodeAndCount(texts []string) (count int, err error) {
	size := 0
	for i := range texts {
		size += len(texts[i])
		if size > MaxBytes {
			return 0, errTooLong
		}
		texts[i] = text.Decode(texts[i])
		for range words(texts[i], x.hasFragments) {
			count++
			if count > MaxEntries {
				return 0, errTooMany
			}
		}
	}
	return count, nil
}

// words yields the line number and text of each run of characters between
// separators, leaving out comments. With hasFragments, a # inside a word is part of it.
func words(s string, hasFragments bool) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		line, start, comment := 1, -1, false
		for i, r := range s {
			if !endsWord(r) || r == '#' && hasFragments && start >= 0 {
				if start < 0 && !comment {
					start = i
				}
				continue
			}
			if start >= 0 && !yield(line, s[start:i]) {
				return
			}
			start = -1
			switch {
			case r == '#':
				comment = true
			case r == '\n' && i > 0 && s[i-1] == '\r': // CRLF is one line end
			case endsLine(r):
				line, comment = line+1, false
			}
		}
		if start >= 0 {
			yield(line, s[start:])
		}
	}
}

func endsWord(r rune) bool {
	return r == ',' || r == ';' || r == '#' || (r <= ' ' || r >= utf8.RuneSelf) && unicode.IsSpace(r)
}

func endsLine(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// trimInvisible drops the marks that editors and web pages leave next to an
// entry: a byte-order mark from a joined file, zero-width spaces, direction marks.
func trimInvisible(word string) string {
	return strings.TrimFunc(word, func(r rune) bool {
		return r == '\ufeff' || r == '\u200b' || r == '\u200e' || r == '\u200f' || r == '\u2060'
	})
}

// A quoteStripper strips the quotes around one entry, or around several, as when a
// manifest passes --flag="a,b" without a shell to remove them.
type quoteStripper struct {
	closer string // what ends the open quote; empty if none is open
	line   int    // where it was opened
	word   string
}

var quotePairs = [...][2]string{{`"`, `"`}, {`'`, `'`}, {"`", "`"}, {"“", "”"}, {"‘", "’"}}

func (q *quoteStripper) strip(line int, word string) string {
	bare := trimInvisible(word)
	if q.closer == "" {
		for _, pair := range quotePairs {
			if rest, ok := strings.CutPrefix(bare, pair[0]); ok {
				*q, bare = quoteStripper{pair[1], line, word}, rest
				break
			}
		}
	}
	if q.closer != "" {
		if rest, ok := strings.CutSuffix(bare, q.closer); ok {
			*q, bare = quoteStripper{}, rest
		}
	}
	return bare
}
