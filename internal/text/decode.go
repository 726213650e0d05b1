package text

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns the text of a file as UTF-8 without a byte-order mark. It
// reads UTF-16 with a mark, which is what Windows PowerShell writes.
func Decode(s string) string {
	var high int // which byte of a pair is the more significant
	switch {
	case strings.HasPrefix(s, "\xff\xfe"):
		high = 1
	case strings.HasPrefix(s, "\xfe\xff"):
		high = 0
	default:
		return strings.TrimPrefix(s, "\ufeff")
	}
	units := make([]uint16, 0, len(s)/2)
	for i := 2; i+1 < len(s); i += 2 {
		units = append(units, uint16(s[i+high])<<8|uint16(s[i+1-high]))
	}
	if len(s)%2 != 0 {
		units = append(units, utf8.RuneError)
	}
	return string(utf16.Decode(units))
}
