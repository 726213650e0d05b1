package validate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/text"
)

// When applies the rules of d only while another field has one of values. path
// starts at the root of the object. Within a list or a map that d's path also
// passes through, it names the field of the same item:
//
//	Field("spec.triggers[].metadata.host", HostPort()).When("spec.triggers[].type", "redis")
//
// A boolean or an integer is compared by its text, such as "true", and a missing
// field has the value "". With several conditions, all must hold. An update that
// changes the other field has this one checked again. The rules are enforced by
// the admission policy and at run time, not by the CRD.
func (d Declaration) When(path string, values ...string) Declaration {
	return d.withCondition(path, values, false)
}

// Unless is the opposite of [Declaration.When]: the rules apply except while the
// other field has one of values. Prefer it for a rule that guards something,
// since it also covers the values that a later version adds.
func (d Declaration) Unless(path string, values ...string) Declaration {
	return d.withCondition(path, values, true)
}

func (d Declaration) withCondition(pathText string, values []string, negated bool) Declaration {
	path, err := fieldpath.Parse(pathText)
	if err == nil {
		err = errors.Join(checkMetadataPath(path), checkStrings(values))
	}
	if err == nil && (path[0] == "status" || fieldpath.IsCollection(path[len(path)-1])) {
		err = errors.New("it must be a named field outside the status")
	}
	if err != nil {
		d.rule = All(d.rule, badRule("the condition on %s: %w", text.Quote(pathText), err))
		return d
	}
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	d.conditions = append(slices.Clip(d.conditions), condition{path, values, negated})
	return d
}

// A condition is the test that a field has one of some values or, if negated, none of them.
type condition struct {
	path    fieldpath.Path // from the root of the object
	values  []string       // sorted
	negated bool
}

func (cond condition) holds(v any) bool {
	var found bool
	switch v := v.(type) {
	case nil:
		found = slices.Contains(cond.values, "")
	case string, bool, int64:
		found = slices.Contains(cond.values, fmt.Sprint(v))
	}
	return found != cond.negated
}

// cel is holds in CEL, for a v that is null if the field is missing.
func (cond condition) cel(v string) string {
	var literals []string
	for _, value := range cond.values {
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
	if cond.negated {
		return "!(" + test + ")"
	}
	return test
}

func (cond condition) equal(other condition) bool {
	return cond.path.Equal(other.path) && slices.Equal(cond.values, other.values) && cond.negated == other.negated
}

// String returns text such as "unless spec.type is googlepubsub".
func (cond condition) String() string {
	word, verb := "when", "is"
	if cond.negated {
		word = "unless"
	}
	if len(cond.values) > 1 {
		verb = "is one of"
	}
	return fmt.Sprintf("%s %s %s %s", word, cond.path, verb, joinNames(cond.values))
}

// addConditions makes c, whose path starts at the root of the object, apply only while conditions hold.
func (c *check) addConditions(conditions []condition) error {
	if len(conditions) == 0 {
		return nil
	}
	if c.kind == immutableCheck {
		return errors.New("Immutable cannot depend on another field")
	}
	for _, cond := range conditions {
		if cond.path[c.sharedDepth(cond.path):].HasCollection() {
			return fmt.Errorf("the condition on %s names several values; it may pass only through the lists and maps that hold the checked field", cond.path)
		}
	}
	c.inputs.conditions = conditions
	c.crd.keywords, c.crd.excluded = nil, true
	return nil
}

// conditionText returns c's conditions as the end of a sentence, or "".
func (c *check) conditionText() string {
	var parts []string
	for _, cond := range c.inputs.conditions {
		parts = append(parts, cond.String())
	}
	if len(parts) == 0 {
		return ""
	}
	return " (checked " + strings.Join(parts, ", and ") + ")"
}

// appliesWhenever reports whether c is sure to apply to a value if other does.
func (c *check) appliesWhenever(other *check) bool {
	for _, cond := range c.inputs.conditions {
		if !slices.ContainsFunc(other.inputs.conditions, cond.equal) {
			return false
		}
	}
	return true
}
