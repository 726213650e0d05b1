package host

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// The limits of a name and of a label, in bytes, without the trailing dot.
const (
	MaxName  = 253
	MaxLabel = 63
)

var (
	errNameLength  = fmt.Errorf("the name is longer than %d bytes", MaxName)
	errLabelLength = fmt.Errorf("a label of the name is longer than %d bytes", MaxLabel)
	errEmptyLabel  = errors.New("the name has an empty label; remove the extra dot")
	errHyphen      = errors.New("a label of the name starts or ends with a hyphen")
	errUTF8        = errors.New("the host is not valid UTF-8")
	errIDNA        = errors.New("the host is not a valid international name; write its xn-- form")
)

// idnaProfile maps names as the WHATWG URL standard does. checkName applies the ASCII rules afterwards.
var idnaProfile = idna.New(
	idna.MapForLookup(),
	idna.Transitional(false),
	idna.StrictDomainName(false),
	idna.CheckHyphens(false),
	idna.CheckJoiners(true),
	idna.BidiRule(),
)

func toASCII(s string) (string, error) {
	if !utf8.ValidString(s) {
		return "", errUTF8
	}
	if i := strings.IndexFunc(s, isPastedPunctuation); i >= 0 {
		r, _ := utf8.DecodeRuneInString(s[i:])
		return "", fmt.Errorf("the host has the character %q (%[1]U), which no name has; remove it, or type its ASCII form", r)
	}
	// The Unicode 15.0 tables map the capital sharp s to "ss"; browsers map it to "ß", another name.
	s, err := idnaProfile.ToASCII(strings.ReplaceAll(s, "\u1e9e", "ß"))
	if err != nil {
		return "", errIDNA
	}
	return s, nil
}

// isPastedPunctuation reports the quotes, dashes and commas that come with pasted text.
// IDNA would encode them into some other name, and a deny entry would match nothing.
func isPastedPunctuation(r rune) bool {
	const (
		mapped  = "\u3002\uff0e\uff61\uff0d\uff3f"       // IDNA maps these to . - _
		letters = "\u00b7\u0375\u05f3\u05f4\u0f0b\u30fb" // part of words in some languages
	)
	return r >= utf8.RuneSelf && unicode.In(r, unicode.P, unicode.Sm, unicode.Sk) && !strings.ContainsRune(mapped+letters, r)
}

// checkName reports why name, which is ASCII and has no trailing dot, is not a DNS name.
func checkName(name string) error {
	if len(name) > MaxName {
		return errNameLength
	}
	for i := range len(name) {
		if c := name[i]; !inLabel[c] && c != '.' {
			return fmt.Errorf("the host has the character %q; a name has only letters, digits, '-', '_' and '.'", c)
		}
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		switch {
		case last == "":
			return errEmptyLabel
		case len(last) > MaxLabel:
			return errLabelLength
		case last[0] == '-' || last[len(last)-1] == '-':
			return errHyphen
		}
	}
	if isNumber(last) {
		return errNumeric
	}
	return nil
}

// isNumber reports whether a label that is not empty is a number in decimal or hex.
func isNumber(label string) bool {
	if !isDigit(label[0]) {
		return false
	}
	if len(label) >= 2 && label[0] == '0' && label[1]|0x20 == 'x' {
		return strings.TrimLeft(label[2:], "0123456789abcdefABCDEF") == ""
	}
	return strings.TrimLeft(label, "0123456789") == ""
}

// inLabel says which bytes a label may have.
var inLabel = func() (table [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-" {
		table[c] = true
	}
	return table
}()

// IsName reports whether s is an ASCII name that Parse accepts. It is the fast
// path of the matchers, and never allocates; for other text they call Parse.
func IsName(s string) bool {
	s = strings.TrimSuffix(s, ".")
	if s == "" || len(s) > MaxName {
		return false
	}
	start := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case inLabel[c]:
		case c != '.' || !isLabel(s[start:i]):
			return false
		default:
			start = i + 1
		}
	}
	return isLabel(s[start:]) && !isNumber(s[start:])
}

func isLabel(label string) bool {
	return label != "" && len(label) <= MaxLabel && label[0] != '-' && label[len(label)-1] != '-'
}
