package admissionpolicy

// This file has the tests on an object's fields. Each is in Go, and then in CEL.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// The object of a request and the one that it replaces, which is null on create, without their static types.
const (
	Object    = "dyn(object)"
	OldObject = "dyn(oldObject)"
)

// CheckMetadataPath reports a path in the metadata that a tenant does not write.
func CheckMetadataPath(p fieldpath.Path) error {
	if p[0] == "metadata" && (len(p) < 2 || !slices.Contains([]string{"name", "labels", "annotations"}, p[1])) {
		return errors.New("of the metadata, only name, labels and annotations can have rules")
	}
	return nil
}

// A Condition is the test that a field has one of some values or, if negated, none of them.
type Condition struct {
	Path    fieldpath.Path // from the root of the object
	Values  []string       // sorted; "" stands for a missing field too
	Negated bool
}

// NewCondition returns the condition on the field at path.
func NewCondition(path string, values []string, negated bool) (Condition, error) {
	p, err := fieldpath.Parse(path)
	if err != nil {
		return Condition{}, err
	}
	if p[0] == "status" || fieldpath.IsCollection(p[len(p)-1]) {
		return Condition{}, errors.New("it must be a named field outside the status")
	}
	return Condition{p, slices.Compact(slices.Sorted(slices.Values(values))), negated}, CheckMetadataPath(p)
}

// CheckApplies reports a condition that has no single answer for a value at path.
func (c Condition) CheckApplies(path fieldpath.Path) error {
	if c.Path[path.SharedDepth(c.Path):].HasCollection() {
		return fmt.Errorf("the condition on %s names several values; it may pass only through the lists and maps that hold the checked field", c.Path)
	}
	return nil
}

// ImpossibleValue returns a value that c waits for and that the field's schema
// rules out. Its rule would silently never apply. If negated, that mistake fails closed.
func (c Condition) ImpossibleValue(node crdschema.Node) (value string, found bool) {
	possible := node.List("enum")
	if node.Type() == jsonvalue.Boolean {
		possible = []any{true, false}
	}
	for _, value := range c.Values {
		isValue := func(v any) bool { return fmt.Sprint(v) == value }
		if !c.Negated && value != "" && possible != nil && !slices.ContainsFunc(possible, isValue) {
			return value, true
		}
	}
	return "", false
}

// Implies reports whether conditions are sure to hold wherever given do.
func Implies(given, conditions []Condition) bool {
	for _, c := range conditions {
		if !slices.ContainsFunc(given, c.equal) {
			return false
		}
	}
	return true
}

func (c Condition) equal(other Condition) bool {
	return c.Path.Equal(other.Path) && slices.Equal(c.Values, other.Values) && c.Negated == other.Negated
}

// Holds tests the field's value, which is nil if it is missing.
func (c Condition) Holds(v any) bool {
	var found bool
	switch v := v.(type) {
	case nil:
		found = slices.Contains(c.Values, "")
	case string:
		found = slices.Contains(c.Values, v)
	case bool, int64, float64:
		found = slices.Contains(c.Values, fmt.Sprint(v))
	}
	return found != c.Negated
}

// CEL is Holds for a v that is null if the field is missing.
func (c Condition) CEL(v string) string {
	var literals []string
	for _, value := range c.Values {
		literals = append(literals, celexpr.Quote(value))
		n, err := strconv.ParseInt(value, 10, 64)
		switch {
		case value == "":
			literals = append(literals, "null")
		case value == "true" || value == "false" || err == nil && celexpr.Int(n) == value:
			literals = append(literals, value)
		}
	}
	test := v + " in " + celexpr.List(literals, func(literal string) string { return "dyn(" + literal + ")" })
	if c.Negated {
		return "!(" + test + ")"
	}
	return test
}

// Fields are the fields that are read by name in the objects at Path.
type Fields struct {
	Path  fieldpath.Path
	Names []string
}

// NamedFields returns the objects that paths lead through, outside the metadata,
// whose labels and annotations are never decoded into a struct.
func NamedFields(paths []fieldpath.Path) []*Fields {
	var all []*Fields
	byPath, seen := map[string]*Fields{}, map[[2]string]bool{}
	for _, p := range paths {
		for depth, name := range p {
			key := p[:depth].String()
			if crdschema.IsStandardField(p) || fieldpath.IsCollection(name) || seen[[2]string{key, name}] {
				continue
			}
			seen[[2]string{key, name}] = true
			if byPath[key] == nil {
				byPath[key] = &Fields{Path: p[:depth]}
				all = append(all, byPath[key])
			}
			byPath[key].Names = append(byPath[key].Names, name)
		}
	}
	return all
}

// IsCaseVariant reports whether key is none of names, but encoding/json would read
// it as one of them, such as "URL" for "url".
func IsCaseVariant(key string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(key, name) }) && !slices.Contains(names, key)
}

// HasCaseVariant reports whether v is an object with a key for which [IsCaseVariant] is true.
func HasCaseVariant(v any, names []string) bool {
	object, _ := v.(map[string]any)
	for key := range object {
		if IsCaseVariant(key, names) {
			return true
		}
	}
	return false
}

// NamesPattern returns the regular expression for exactly names, for [CELIsCaseVariant].
func NamesPattern(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
}

// CELIsCaseVariant is IsCaseVariant, where pattern is an expression for [NamesPattern].
func CELIsCaseVariant(key, pattern string) string {
	return fmt.Sprintf("%s.matches('(?i)' + %s) && !%[1]s.matches(%[2]s)", key, pattern)
}
