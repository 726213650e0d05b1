package validate

import (
	"fmt"
	"slices"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
)

// findConflicts reports pairs of checks on one field that no value can both pass.
func findConflicts(checks []check) []error {
	var errs []error
	for i, a := range checks {
		for _, b := range checks[:i] {
			if a.path.Equal(b.path) && (a.appliesWhenever(&b) || b.appliesWhenever(&a)) && conflict(&a, &b) {
				errs = append(errs, fmt.Errorf("%s: no value can pass both %q and %q; remove one, or combine them with AnyOf",
					text.Quote(a.path.String()), b.text.summary, a.text.summary))
				break
			}
		}
	}
	return errs
}

func conflict(a, b *check) bool {
	if a.address != nil && b.address != nil {
		return !a.address.overlaps(b.address)
	}
	if a.kind == forbiddenCheck && b.text.summary == requiredSummary || b.kind == forbiddenCheck && a.text.summary == requiredSummary {
		return true
	}
	return keywordsConflict(a.crd.keywords, b.crd.keywords) || keywordsConflict(b.crd.keywords, a.crd.keywords)
}

// keywordsConflict reports a minimum of a that is above the maximum of b, and enums that share no value.
func keywordsConflict(a, b crdschema.Node) bool {
	for _, bounds := range [][2]string{{"minimum", "maximum"}, {"minLength", "maxLength"}} {
		least, hasLeast := a[bounds[0]].(int64)
		most, hasMost := b[bounds[1]].(int64)
		if hasLeast && hasMost && least > most {
			return true
		}
	}
	inBoth := func(v any) bool { return jsonvalue.Contains(b.List("enum"), v) }
	return a["enum"] != nil && b["enum"] != nil && !slices.ContainsFunc(a.List("enum"), inBoth)
}
