package validate

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

var errImmutableElement = errors.New("an update has no way to pair the elements of a list or a map with the old ones; make the whole list or map Immutable")

// Immutable refuses an update that sets, changes or removes a field, also by
// adding or removing an object around it. An empty string or list counts as not
// set. Every new object passes. The path cannot have "[]" or "{}" in it.
func Immutable() Rule {
	return newRule(check{
		kind:  immutableCheck,
		types: jsonvalue.Any,
		text:  checkText{summary: "immutable", message: "cannot be changed after the object is created; create a new object"},
		cel: simpleCEL(60, func(pair string) string {
			// Lists are compared at a fixed cost, however long the strings in them.
			return fmt.Sprintf("[%s[0]] == [%[1]s[1]] || %[1]s.all(v, %s)", pair, celexpr.IsEmpty("v"))
		}),
		crd: crdConstraint{excluded: true},
	})
}

// checkUnchanged applies an [Immutable] check to an object and its old version, which is nil on creation.
func checkUnchanged(c *check, object, old any, at *field.Path) field.ErrorList {
	now, before := jsonvalue.Get(object, c.path...), jsonvalue.Get(old, c.path...)
	if old == nil || jsonvalue.Equal(now, before) || jsonvalue.IsEmpty(now) && jsonvalue.IsEmpty(before) {
		return nil
	}
	for _, step := range c.path {
		at = at.Child(step)
	}
	return field.ErrorList{field.Forbidden(at, c.text.message)}
}
