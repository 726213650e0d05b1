package text

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file as UTF-8 without a byte-order mark. It
// reads UTF-16 with a mark, which is what Windows PowerShell writes.
func Decode(s string) string {
	// These decoders replace invalid input with U+FFFD, so they return no error.
	decoded, _, _ := transform.String(unicode.BOMOverride(transform.Nop), s)
	return decoded
}
