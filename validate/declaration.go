package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/text"
)

// A Declaration is what a [Resource] knows about one field. [Field] and
// [Status] make one.
type Declaration struct {
	pathText   string
	path       fieldpath.Path // pathText, parsed by Declare
	rule       Rule
	conditions []admissionpolicy.Condition
	flowsTo    string

	isStatus  bool
	treatment string
	risk      Risk
}

// Field declares the rules of the field at path, which is written with the
// names of JSON: "spec.schedule.timezone". "[]" stands for each item of a list
// and "{}" for each value of a map, as in "spec.backends[].url". One key of a map
// is written as a field is, or in quotes: `spec.settings["example.com/url"]`. Of an
// object's metadata, the name, labels and annotations can have rules.
//
// A path may be declared more than once; its rules add up.
func Field(path string, rules ...Rule) Declaration {
	return Declaration{pathText: path, rule: All(rules...)}
}

// FlowsTo says, for the page, where the controller puts the value. It also
// holds for the fields inside this one that do not say otherwise.
func (d Declaration) FlowsTo(sink string) Declaration {
	d.flowsTo = sink
	return d
}

// A Risk is the harm that someone could do by forging a status field.
type Risk string

// The risks of a status field.
const (
	RiskNone   Risk = "none"   // nothing reads it back
	RiskLow    Risk = "low"    // it misleads whoever reads it, but the controller does not act on it
	RiskMedium Risk = "medium" // the controller acts on it, within this one object's reach
	RiskHigh   Risk = "high"   // the controller acts on it, beyond this object
)

var risks = []Risk{RiskNone, RiskLow, RiskMedium, RiskHigh}

// Status declares how the controller treats a status field, with all that is
// inside it. Whoever may patch the status controls the field, so the safe
// treatment is to write it and never to act on it.
func Status(path, treatment string, risk Risk) Declaration {
	return Declaration{pathText: path, isStatus: true, treatment: treatment, risk: risk}
}

func (d *Declaration) validate() error {
	switch inStatus := d.path[0] == "status"; {
	case inStatus && !d.isStatus:
		return errors.New("declare a status field with Status")
	case d.isStatus && !inStatus:
		return errors.New(`the path of a status field starts with "status"`)
	case d.isStatus && (strings.TrimSpace(d.treatment) == "" || !slices.Contains(risks, d.risk)):
		return errors.New("say how the controller treats the field, and give one of the Risk constants")
	case len(d.conditions) > 0 && (d.isStatus || d.rule.waiver != nil):
		return errors.New("When and Unless apply to rules, not to Status, PassThrough or Unchecked")
	}
	return errors.Join(admissionpolicy.CheckMetadataPath(d.path), d.rule.err)
}

// checksFromRoot returns the checks of d with paths that start at the root of the object.
func (d *Declaration) checksFromRoot() ([]check, error) {
	rule := d.rule
	rule.waiver = nil
	for _, step := range slices.Backward(d.path) {
		rule = rule.nestUnder(step)
	}
	if rule.err != nil {
		return nil, rule.err
	}
	for i := range rule.checks {
		c := &rule.checks[i]
		if c.kind == requiredField && (len(c.path) == 0 || c.path.Equal(fieldpath.Path{"metadata"})) {
			// These objects change in every update, even one that only removes a finalizer.
			c.inputs.watched, c.crd.excluded = c.inputs.fields, true
		}
		if err := c.addConditions(d.conditions); err != nil {
			return nil, err
		}
	}
	return rule.checks, nil
}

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

func (d Declaration) withCondition(path string, values []string, negated bool) Declaration {
	cond, err := admissionpolicy.NewCondition(path, values, negated)
	if err = errors.Join(err, checkStrings(values)); err != nil {
		d.rule = All(d.rule, badRule("the condition on %s: %w", text.Quote(path), err))
		return d
	}
	d.conditions = append(slices.Clip(d.conditions), cond)
	return d
}

// addConditions makes c, whose path starts at the root of the object, apply only while conditions hold.
func (c *check) addConditions(conditions []admissionpolicy.Condition) error {
	if len(conditions) == 0 {
		return nil
	}
	if c.kind == immutableCheck {
		return errors.New("Immutable cannot depend on another field")
	}
	for _, cond := range conditions {
		if err := cond.CheckApplies(c.path); err != nil {
			return err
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
		word, verb := "when", "is"
		if cond.Negated {
			word = "unless"
		}
		if len(cond.Values) > 1 {
			verb = "is one of"
		}
		parts = append(parts, fmt.Sprintf("%s %s %s %s", word, cond.Path, verb, joinNames(cond.Values)))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (checked " + strings.Join(parts, ", and ") + ")"
}

// appliesWhenever reports whether c is sure to apply to a value if other does.
func (c *check) appliesWhenever(other *check) bool {
	return admissionpolicy.Implies(other.inputs.conditions, c.inputs.conditions)
}
