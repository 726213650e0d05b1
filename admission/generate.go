package admission

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

// DefaultMaxItems is the default of [Options.MaxItems].
const DefaultMaxItems = 64

// Options are the settings of [Generate].
type Options struct {
	// Fields are the fields to guard. The default is the destinations that package audit finds.
	Fields []Field

	// MaxItems limits each list or map that holds a guarded field, unless its CRD does.
	MaxItems int

	// Actions and NamespaceSelector are as in [validate.AdmissionOptions].
	Actions           []admissionv1.ValidationAction
	NamespaceSelector *metav1.LabelSelector
}

// A Result is the admission policies, with what an admin should know about them.
type Result struct {
	// Policies has a policy and a binding for each CRD that has a guarded field.
	// Their name is that of the CRD after "dialfence.".
	Policies []validate.Admission

	// Each of these is a list of sentences.
	Guarded   []string // the fields that the policies check, and how
	Limits    []string // what the policies refuse only because of its size
	Uncovered []string // the fields that can still lead to a destination
	Warnings  []string // settings that may not do what was meant
}

// YAML returns the policies and their bindings as one file for kubectl apply.
func (r *Result) YAML() ([]byte, error) {
	files := make([][]byte, len(r.Policies))
	for i, a := range r.Policies {
		var err error
		if files[i], err = a.YAML(); err != nil {
			return nil, err
		}
	}
	return bytes.Join(files, []byte("---\n")), nil
}

// ErrNothingGuarded is in the error of [Generate] if no field is a destination or forbidden.
var ErrNothingGuarded = errors.New("the policy would guard nothing")

// Generate returns admission policies under which the resources of crds, in every
// served version, can name only destinations that policy permits. A resource's
// namespace is the name of its scope. opts may be nil.
//
// A field that its CRD lacks is an error, and so is a result that guards nothing.
func Generate(crds []CRD, policy netutil.Policy, opts *Options) (*Result, error) {
	if opts == nil {
		opts = &Options{}
	}
	if err := errors.Join(policy.Validate(), checkInput(crds, opts)); err != nil {
		return nil, err
	}
	guards, err := assignFields(crds, opts.Fields)
	if err != nil {
		return nil, err
	}

	gen := generator{policy: policy, opts: opts, rules: map[string]validate.Rule{}}
	gen.Warnings = postureWarnings(&policy)
	for i := range crds {
		gen.Uncovered = append(gen.Uncovered, uncoveredFields(&crds[i], guards[i])...)
		if len(guards[i]) == 0 {
			continue
		}
		if err := gen.addPolicy(&crds[i], guards[i]); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(slices.Concat(guards...), (*guard).confines) {
		return nil, errNothingGuarded(gen.Uncovered)
	}
	return &gen.Result, nil
}

func checkInput(crds []CRD, opts *Options) error {
	if opts.MaxItems < 0 {
		return fmt.Errorf("the limit on a list is %d items; it must be at least 1", opts.MaxItems)
	}
	seen := map[string]bool{}
	for _, crd := range crds {
		if seen[crd.name()] {
			return fmt.Errorf("the CRD %s is given twice; keep the one that is installed", crd.name())
		}
		seen[crd.name()] = true
	}
	return nil
}

// assignFields returns the guards of each CRD. With no fields, those are its draft.
func assignFields(crds []CRD, fields []Field) ([][]*guard, error) {
	if len(fields) == 0 {
		for _, crd := range crds {
			for _, f := range crd.draft() {
				f.Group, f.Kind = crd.definition.Group, crd.definition.Kind
				fields = append(fields, f)
			}
		}
	}
	guards := make([][]*guard, len(crds))
	var errs errlist.List
	for _, f := range fields {
		if err := assignField(crds, f, guards); err != nil {
			errs.Add(fmt.Errorf("%s: %w", f.label(), err))
		}
	}
	return guards, errs.Err()
}

// assignField adds f to the guards of each CRD that it chooses and that has its path.
func assignField(crds []CRD, f Field, guards [][]*guard) error {
	path, err := f.validate()
	if err != nil {
		return err
	}
	var lacking []*CRD
	assigned := false
	for i := range crds {
		switch crd := &crds[i]; {
		case !crd.isChosenBy(&f):
		case len(crd.versionsWith(path)) == 0:
			lacking = append(lacking, crd)
		default:
			g, err := newGuard(crd, f, path)
			if err != nil {
				return err
			}
			guards[i], assigned = append(guards[i], g), true
		}
	}
	switch {
	case assigned:
		return nil
	case len(lacking) == 0:
		return errors.New("no CRD of that kind and group is given; add the CRD, or correct the entry")
	case len(lacking) == 1:
		return lacking[0].explainMissing(path)
	}
	return fmt.Errorf("none of the %d CRDs has that field; correct the path", len(lacking))
}

// A generator collects the Result.
type generator struct {
	Result
	policy netutil.Policy
	opts   *Options
	rules  map[string]validate.Rule // by form, since each rule builds its own table of the policy
}

func (gen *generator) permitted(form validate.Form) validate.Rule {
	key := jsonvalue.Key(form)
	if _, ok := gen.rules[key]; !ok {
		gen.rules[key] = validate.DestinationPermittedBy(gen.policy, form)
	}
	return gen.rules[key]
}

func (gen *generator) maxItems() int { return cmp.Or(gen.opts.MaxItems, DefaultMaxItems) }
