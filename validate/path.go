package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
)

// A path leads from a value to values inside it. Each step is the name of a
// field, or one of the steps below.
type path []string

const (
	eachItem  = "[]"
	eachValue = "{}"
	eachKey   = "{key}" // only ever the last step
)

func isCollection(step string) bool {
	return step == eachItem || step == eachValue || step == eachKey
}

// parsePath reads a path such as "spec.taints[].key" or "spec.pools{}.size".
func parsePath(s string) (path, error) {
	var p path
	for part := range strings.SplitSeq(s, ".") {
		name, marks := part, ""
		if i := strings.IndexAny(part, "[{"); i >= 0 {
			name, marks = part[:i], part[i:]
		}
		if err := checkFieldName(name); err != nil {
			return nil, err
		}
		for p = append(p, name); marks != ""; marks = marks[2:] {
			if !strings.HasPrefix(marks, eachItem) && !strings.HasPrefix(marks, eachValue) {
				return nil, errors.New("write [] for the items of a list and {} for the values of a map")
			}
			p = append(p, marks[:2])
		}
	}
	return p, nil
}

var fieldName = lazyRegexp(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func checkFieldName(name string) error {
	if !fieldName().MatchString(name) {
		return fmt.Errorf("%s is not a field name; write it as it appears in JSON, and if that is more than letters, digits, _ and -, or starts with a digit, give the object around it a Custom rule", text.Quote(name))
	}
	return nil
}

func (p path) String() string {
	var b strings.Builder
	for i, step := range p {
		if i > 0 && !isCollection(step) {
			b.WriteByte('.')
		}
		b.WriteString(step)
	}
	return b.String()
}

func (p path) with(steps ...string) path { return slices.Concat(p, path(steps)) }

func (p path) hasPrefix(prefix path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// cut splits p before its first collection. Updates are compared at that point.
func (p path) cut() (fields, rest path) {
	if i := slices.IndexFunc(p, isCollection); i >= 0 {
		return p[:i], p[i:]
	}
	return p, nil
}
