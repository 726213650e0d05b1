package validate

import (
	"errors"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/fieldpath"
)

// A Declaration is what a [Resource] knows about one field. [Field] and
// [Status] make one.
type Declaration struct {
	pathText   string
	path       fieldpath.Path // pathText, parsed by Declare
	rule       Rule
	conditions []condition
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
	return errors.Join(checkMetadataPath(d.path), d.rule.err)
}

func checkMetadataPath(p fieldpath.Path) error {
	if p[0] == "metadata" && (len(p) < 2 || !slices.Contains([]string{"name", "labels", "annotations"}, p[1])) {
		return errors.New("of the metadata, only name, labels and annotations can have rules")
	}
	return nil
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
