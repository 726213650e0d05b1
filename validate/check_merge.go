package validate

import (
	"fmt"
	"slices"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// mergeChecks combines the checks of all rules. It drops repeats, and the default
// limits that a declared one replaces. If one check on a field redacts its value,
// all do.
func mergeChecks(checks []check) []check {
	checks = adoptSchemes(checks)
	var merged []check
	for _, c := range checks {
		if c.limit.isDefault && slices.ContainsFunc(checks, c.limitIsReplacedBy) || slices.ContainsFunc(merged, c.repeats) {
			continue
		}
		redacts := func(other check) bool { return other.text.redactValue && other.path.Equal(c.path) }
		if !c.text.redactValue && slices.ContainsFunc(checks, redacts) {
			c = redacted(c)
		}
		merged = append(merged, c)
	}
	return merged
}

func (c *check) limitIsReplacedBy(other check) bool {
	return other.limit.max > 0 && !other.limit.isDefault && other.path.Equal(c.path) && other.appliesWhenever(c)
}

func (c *check) repeats(other check) bool {
	sameText := other.text.message == c.text.message && other.text.arguments == c.text.arguments
	return sameText && !c.text.opaqueArguments && other.path.Equal(c.path) && other.appliesWhenever(c)
}

// adoptSchemes gives each [URLPermittedBy] the schemes that another rule on its
// field names, if it would not accept them otherwise.
func adoptSchemes(checks []check) []check {
	var out []check
	for _, c := range checks {
		if c.withSchemes == nil {
			out = append(out, c)
			continue
		}
		i := slices.IndexFunc(checks, func(other check) bool {
			return other.form != nil && other.path.Equal(c.path) && other.appliesWhenever(&c) &&
				slices.ContainsFunc(other.form.Schemes, func(s string) bool { return !slices.Contains(c.form.Schemes, s) })
		})
		if i < 0 {
			out = append(out, c)
			continue
		}
		for _, replacement := range c.withSchemes(checks[i].form.Schemes) {
			replacement.path, replacement.inputs.conditions = c.path, c.inputs.conditions
			out = append(out, replacement)
		}
	}
	return out
}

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
	if a.form != nil && b.form != nil {
		return !a.form.Overlaps(*b.form)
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
