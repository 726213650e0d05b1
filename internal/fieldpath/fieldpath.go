// Package fieldpath parses and prints the paths that name fields of a
// Kubernetes object, such as "spec.taints[].key".
package fieldpath

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/internal/text"
)

// A Path leads from a value to values inside it. Each step is the name of a
// field, the key of a map, or one of the collection steps below.
type Path []string

// The steps that stand for every element of a collection.
const (
	EachItem  = "[]"
	EachValue = "{}"
	EachKey   = "{key}" // only ever the last step
)

// IsCollection reports whether step is EachItem, EachValue or EachKey.
func IsCollection(step string) bool {
	return step == EachItem || step == EachValue || step == EachKey
}

var errBrackets = errors.New(`write [] for the items of a list, {} for the values of a map, and ["some/key"] for one key`)

// Parse reads a path such as "spec.taints[].key", "spec.pools{}.size" or
// `metadata.annotations["example.com/url"]`.
func Parse(s string) (Path, error) {
	var p Path
	for more := true; more; s, more = strings.CutPrefix(s, ".") {
		end := strings.IndexAny(s+".", ".[{")
		if err := CheckName(s[:end]); err != nil {
			return nil, err
		}
		p, s = append(p, s[:end]), s[end:]
		for s != "" && s[0] != '.' {
			step, rest, err := cutBrackets(s)
			if err != nil {
				return nil, err
			}
			p, s = append(p, step), rest
		}
	}
	return p, nil
}

// cutBrackets reads the [], {} or ["key"] at the start of s.
func cutBrackets(s string) (step, rest string, err error) {
	if strings.HasPrefix(s, EachItem) || strings.HasPrefix(s, EachValue) {
		return s[:2], s[2:], nil
	}
	inner, opened := strings.CutPrefix(s, `["`)
	key, rest, closed := strings.Cut(inner, `"]`)
	unusable := func(r rune) bool { return r == '"' || r == unicode.ReplacementChar || !unicode.IsPrint(r) }
	if !opened || !closed || key == "" || IsCollection(key) || strings.ContainsFunc(key, unusable) {
		return "", "", errBrackets
	}
	return key, rest, nil
}

// IsName reports whether a step can be written without quotes: it has only
// letters, digits, "_" and "-", and starts with a letter or "_".
func IsName(step string) bool {
	for i, c := range []byte(step) {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_'
		digitOrDash := '0' <= c && c <= '9' || c == '-'
		if !letter && (i == 0 || !digitOrDash) {
			return false
		}
	}
	return step != ""
}

// CheckName returns an error with the fix unless [IsName] is true of name.
func CheckName(name string) error {
	if !IsName(name) {
		return fmt.Errorf(`%s is not a field name; write it as it appears in JSON, and if that is more than letters, digits, _ and -, or starts with a digit, quote it in the path, as in spec.map["some/key"]`, text.Quote(name))
	}
	return nil
}

// String returns the path as [Parse] reads it.
func (p Path) String() string { return strings.TrimPrefix(p.Suffix(), ".") }

// Suffix returns the path as it continues another, such as ".url" or "[].url".
func (p Path) Suffix() string {
	var b strings.Builder
	for _, step := range p {
		switch {
		case IsCollection(step):
			b.WriteString(step)
		case IsName(step):
			b.WriteString("." + step)
		default:
			b.WriteString(`["` + step + `"]`)
		}
	}
	return b.String()
}

// With returns a new path that has steps after those of p.
func (p Path) With(steps ...string) Path { return slices.Concat(p, Path(steps)) }

// Equal reports whether two paths have the same steps.
func (p Path) Equal(other Path) bool { return slices.Equal(p, other) }

// HasPrefix reports whether p is prefix, or a path inside it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && prefix.Equal(p[:len(prefix)])
}

// SharedDepth returns the depth of the innermost object that holds both the value
// at p and the field at other. A rule on p reads the field from that object, so
// that within a list it is the field of the same item.
func (p Path) SharedDepth(other Path) int {
	n := 0
	for n < len(p) && n < len(other)-1 && p[n] == other[n] {
		n++
	}
	return n
}

// HasCollection reports whether p passes through a list or a map, and so can name several values.
func (p Path) HasCollection() bool { return slices.ContainsFunc(p, IsCollection) }

// CutAtCollection splits p before its first collection step.
func (p Path) CutAtCollection() (fields, rest Path) {
	if i := slices.IndexFunc(p, IsCollection); i >= 0 {
		return p[:i], p[i:]
	}
	return p, nil
}

// Sibling returns the path of the field called name beside the last named field
// of p: for "spec.hosts[]" and "port" that is "spec.port". It is nil if p names no field.
func (p Path) Sibling(name string) Path {
	for i, step := range slices.Backward(p) {
		if !IsCollection(step) {
			return p[:i].With(name)
		}
	}
	return nil
}
