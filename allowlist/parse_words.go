package allowlist

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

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
