package validate

import (
	"fmt"
	"slices"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// Warnings lists each field whose rules plainly exclude each other, such as
// [HostPort] with [URL], and gives the fix. Every value of such a field is refused.
func (r *Resource) Warnings() []string {
	var warnings []string
	var reported []fieldpath.Path
	for i, a := range r.checks {
		for _, b := range r.checks[:i] {
			applyTogether := a.path.Equal(b.path) && (a.appliesWhenever(&b) || b.appliesWhenever(&a))
			if applyTogether && conflict(&a, &b) && !slices.ContainsFunc(reported, a.path.Equal) {
				reported = append(reported, a.path)
				warnings = append(warnings, fmt.Sprintf("%s: no value can pass both %q and %q; remove one, or combine them with AnyOf",
					a.path, b.text.summary, a.text.summary))
			}
		}
	}
	return warnings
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
	for _, limits := range [][2]string{{"minimum", "maximum"}, {"minLength", "maxLength"}} {
		least, hasLeast := a[limits[0]].(int64)
		most, hasMost := b[limits[1]].(int64)
		if hasLeast && hasMost && least > most {
			return true
		}
	}
	inBoth := func(v any) bool { return jsonvalue.Contains(b.List("enum"), v) }
	return a["enum"] != nil && b["enum"] != nil && !slices.ContainsFunc(a.List("enum"), inBoth)
}
