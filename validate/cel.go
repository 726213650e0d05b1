package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A celEnv is the place for which a check writes its CEL: a policy, where values
// have no static type, or a CRD, where they have that of the schema.
type celEnv struct {
	node schemaNode // in a CRD, the schema of the value; nil in a policy

	// share names a large constant of a policy, so that it is written once.
	share func(name, expr string) string
	err   error
}

func (env *celEnv) constant(name, expr string) string {
	if env.share == nil {
		return expr
	}
	return env.share(name, expr)
}

// celNamespace is the namespace of the object, in a policy.
const celNamespace = "(has(request.namespace) ? request.namespace : '')"

// isSet returns the condition that the member name of v is not empty.
func (env *celEnv) isSet(v, name string) string {
	if env.node == nil {
		return fmt.Sprintf("!(%s in [dyn(''), dyn([]), dyn(null)])", optional(v, name)+".orValue(dyn(null))")
	}
	selected := v + "." + escapeName(name)
	switch node := env.node.child(name); node.shape() {
	case aList:
		return fmt.Sprintf("(has(%s) && size(%[1]s) > 0)", selected)
	case aString, aString | anInteger:
		if node.isText() {
			return fmt.Sprintf("(has(%s) && %[1]s != '')", selected)
		}
	}
	return "has(" + selected + ")"
}

var celReserved = strings.Fields(`true false null in as break const continue else for function if import let loop package namespace return var void while`)

// optional returns the member of v at names as a CEL optional, for a policy.
func optional(v string, names ...string) string {
	for _, name := range names {
		if strings.Contains(name, "-") || !fieldName().MatchString(name) || slices.Contains(celReserved, name) {
			v += "[?" + quote(name) + "]"
		} else {
			v += ".?" + name
		}
	}
	return v
}

// escapeName returns the name of a field in the CEL of a CRD.
func escapeName(name string) string {
	if slices.Contains(celReserved, name) {
		return "__" + name + "__"
	}
	return strings.NewReplacer("__", "__underscores__", "-", "__dash__").Replace(name)
}

// quote returns s as a CEL string literal in printable ASCII. All text that is
// not this package's own enters an expression through it.
func quote(s string) string {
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

// celList returns a list literal.
func celList[T any](items []T, literal func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = literal(item)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func celInt(n int64) string { return strconv.FormatInt(n, 10) }

// matches returns the condition that v matches a regular expression. CEL uses
// Go's engine, so a pattern means the same in both.
func matches(v, pattern string) string { return v + ".matches(" + quote(pattern) + ")" }

// let returns the condition body, in which name stands for the value of expr.
func let(name, expr, body string) string {
	return "[" + expr + "].all(" + name + ", " + body + ")"
}

// lazyRegexp compiles a pattern at its first use, so that importing the package costs nothing.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
