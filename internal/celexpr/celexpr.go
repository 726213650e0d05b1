// Package celexpr builds CEL expressions as text, for the CEL environments of
// Kubernetes 1.31 and later.
package celexpr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/fieldpath"
)

// MaxLength is the number of characters that the API server takes in one expression.
const MaxLength = 100_000

// Namespace is the namespace of the object, in an admission policy.
const Namespace = "(has(request.namespace) ? request.namespace : '')"

var reserved = strings.Fields(`true false null in as break const continue else for function if import let loop package namespace return var void while`)

// IsReserved reports whether CEL does not take name as an identifier.
func IsReserved(name string) bool { return slices.Contains(reserved, name) }

// Quote returns s as a string literal in printable ASCII. All text that comes
// from a caller enters an expression through it.
func Quote(s string) string {
	var b strings.Builder
	b.WriteByte('\'')
	for _, r := range s {
		switch {
		case r == '\'' || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case ' ' <= r && r <= '~':
			b.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	b.WriteByte('\'')
	return b.String()
}

// Int returns an integer literal.
func Int(n int64) string { return strconv.FormatInt(n, 10) }

// List returns a list literal.
func List[T any](items []T, literal func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = literal(item)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// Matches returns the condition that v matches a regular expression. CEL uses
// Go's engine, so a pattern means the same in both.
func Matches(v, pattern string) string { return v + ".matches(" + Quote(pattern) + ")" }

// Find returns the first match of a regular expression in v, or an empty string.
func Find(v, pattern string) string { return v + ".find(" + Quote(pattern) + ")" }

// Let returns the condition body, in which name stands for the value of expr.
func Let(name, expr, body string) string {
	return "[" + expr + "].all(" + name + ", " + body + ")"
}

// Bind is [Let] for a body of any type.
func Bind(name, expr, body string) string {
	return "[" + expr + "].map(" + name + ", " + body + ")[0]"
}

// OrNull turns an optional into its value, or null.
const OrNull = ".orValue(dyn(null))"

// Optional returns the field of v that names lead to, as a CEL optional. It is
// for an admission policy, where values have no static type.
func Optional(v string, names ...string) string {
	for _, name := range names {
		if strings.Contains(name, "-") || !fieldpath.IsName(name) || IsReserved(name) {
			v += "[?" + Quote(name) + "]"
		} else {
			v += ".?" + name
		}
	}
	return v
}

// Get is [Optional], but gives null for a field that is missing.
func Get(v string, names ...string) string {
	if len(names) == 0 {
		return v
	}
	return Optional(v, names...) + OrNull
}

// IsEmpty returns the condition that v, which has no static type, is null, an
// empty string or an empty list.
func IsEmpty(v string) string { return v + " in [dyn(''), dyn([]), dyn(null)]" }

// Property returns the name under which the CEL of a CRD knows a property.
func Property(name string) string {
	if IsReserved(name) {
		return "__" + name + "__"
	}
	return strings.NewReplacer("__", "__underscores__", "-", "__dash__").Replace(name)
}
