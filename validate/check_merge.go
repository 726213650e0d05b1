package validate

import (
	"slices"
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
		if c.address == nil || c.address.withSchemes == nil {
			out = append(out, c)
			continue
		}
		i := slices.IndexFunc(checks, func(other check) bool {
			return other.address != nil && other.path.Equal(c.path) && other.appliesWhenever(&c) &&
				slices.ContainsFunc(other.address.schemes, func(s string) bool { return !slices.Contains(c.address.schemes, s) })
		})
		if i < 0 {
			out = append(out, c)
			continue
		}
		for _, replacement := range c.address.withSchemes(checks[i].address.schemes) {
			replacement.path, replacement.inputs.conditions = c.path, c.inputs.conditions
			out = append(out, replacement)
		}
	}
	return out
}
