// Package text handles text that comes from people and from remote servers.
package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const ellipsis = "..."

// Safe returns s as one line of valid UTF-8 of at most limit bytes. White space
// becomes a plain space, and each invalid, control or invisible character
// becomes U+FFFD. Text that was cut ends in "..." if the limit has room for it.
func Safe(s string, limit int) string {
	var out []byte
	for _, r := range s {
		switch {
		case unicode.IsSpace(r):
			r = ' '
		case !visible(r):
			r = utf8.RuneError
		}
		if out = utf8.AppendRune(out, r); len(out) > limit {
			return cut(string(out), limit)
		}
	}
	return string(out)
}

// visible reports whether r can be seen when printed. Some letters, marks and symbols
// cannot, although Unicode counts them as graphic: U+2800 is the empty braille cell.
func visible(r rune) bool {
	return unicode.IsGraphic(r) && r != 0x2800 &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// cut shortens s, which is longer than limit, at the start of a character.
func cut(s string, limit int) string {
	mark := ellipsis
	if limit < len(mark) {
		mark = ""
	}
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Quote quotes at most the first 100 bytes of s for an error message, with
// invisible characters escaped so that the reader can find them.
func Quote(s string) string {
	const limit = 100
	if len(s) > limit {
		s = cut(s, limit)
	}
	if strings.ContainsFunc(s, func(r rune) bool { return !visible(r) }) {
		return strconv.QuoteToASCII(s)
	}
	return strconv.Quote(s)
}

// Decode returns the text of a file as UTF-8 without a byte-order mark. It
// reads UTF-16 with a mark, which is what Windows PowerShell writes.
func Decode(s string) string {
	// These decoders replace invalid input with U+FFFD, so they return no error.
	decoded, _, _ := transform.String(encoding.BOMOverride(transform.Nop), s)
	return decoded
}
