package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// AdmissionOptions are the settings of [Resource.Admission].
type AdmissionOptions struct {
	// Name is the name of the policy and of its binding. The default is that of
	// the CRD: the plural, a dot and the group.
	Name string

	// Actions say what happens to an invalid object: Deny, Warn or Audit. The
	// default is Deny. Audit can go with either of the others.
	Actions []admissionv1.ValidationAction

	// NamespaceSelector limits the binding to some namespaces. The default is all.
	NamespaceSelector *metav1.LabelSelector

	// CRD is the kind's CustomResourceDefinition, in YAML or JSON. With it, a
	// misspelt path or Kind is an error; without it, such a policy admits everything.
	// It also shows whether the result needs an [Admission.VersionGuard].
	CRD []byte

	// IgnoreCostLimits generates the policy even if the largest valid object could
	// exceed the API server's CEL cost limits. The API server refuses an object that
	// does exceed them, so this may refuse a valid one, but admits no invalid one.
	IgnoreCostLimits bool
}

// Admission is a ValidatingAdmissionPolicy with its binding. Both must be
// installed, in Kubernetes 1.31 or later.
type Admission struct {
	Policy  *admissionv1.ValidatingAdmissionPolicy
	Binding *admissionv1.ValidatingAdmissionPolicyBinding

	// VersionGuard, if it is not nil, must be installed too. Policy then sees each object
	// converted to the declared version, and stops matching if an upgrade removes that
	// version. VersionGuard matches only from then on, and refuses what Policy might have.
	//
	// It is nil for a stable version of a built-in kind, and if [AdmissionOptions.CRD]
	// shows that Policy can check the same paths in every version.
	VersionGuard *Admission
}

// Admission returns the policy that has the API server do what
// [Resource.CheckUpdate] does, on create and on update. opts may be nil.
//
// It covers every version of the kind, also after an upgrade removes the declared
// one. That may take a second policy, [Admission.VersionGuard], which [Admission.YAML] includes.
//
// It is an error if a list is too large for CEL, or if the largest valid object
// could exceed the API server's cost limits ([ErrCostLimit]). The error names the
// field that needs a lower limit.
func (r *Resource) Admission(opts *AdmissionOptions) (Admission, error) {
	if opts == nil {
		opts = &AdmissionOptions{}
	}
	a, err := r.admission(opts)
	if err != nil {
		return Admission{}, fmt.Errorf("admission policy for %s: %w", r.kind.Kind, err)
	}
	return a, nil
}

func (r *Resource) admission(opts *AdmissionOptions) (Admission, error) {
	name := cmp.Or(opts.Name, strings.TrimSuffix(r.kind.Plural+"."+r.kind.Group, "."))
	versions, err := r.compareVersions(opts.CRD)
	if err != nil {
		return Admission{}, err
	}
	w := policyWriter{resource: r, ignoreCost: opts.IgnoreCostLimits}
	if err := errors.Join(opts.validate(name), w.write()); err != nil {
		return Admission{}, err
	}

	version := r.kind.Version
	if versions == versionsAlike {
		version = anyVersion
	}
	a := opts.bind(name, admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: r.kind.match(version),
		Variables:        w.variables,
		Validations:      w.validations,
	})
	if size := a.Policy.Size(); size > maxPolicyBytes {
		return Admission{}, fmt.Errorf("its %d bytes are too many to store; shorten its lists", size)
	}
	if versions != versionsAlike && !r.kind.isStableBuiltIn() {
		guardName := versionGuardName(name)
		a.VersionGuard = new(opts.bind(guardName, r.versionGuard(guardName, versions, &a.Policy.Spec)))
	}
	return a, nil
}

func (opts *AdmissionOptions) actions() []admissionv1.ValidationAction {
	if len(opts.Actions) == 0 {
		return []admissionv1.ValidationAction{admissionv1.Deny}
	}
	return slices.Compact(slices.Sorted(slices.Values(opts.Actions)))
}

func (opts *AdmissionOptions) validate(name string) error {
	var errs []error
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		errs = append(errs, fmt.Errorf("%q is not a Kubernetes object name", clip(name)))
	}
	actions := opts.actions()
	for _, action := range actions {
		if action != admissionv1.Deny && action != admissionv1.Warn && action != admissionv1.Audit {
			errs = append(errs, fmt.Errorf("the action %q is not Deny, Warn or Audit", clip(string(action))))
		}
	}
	if slices.Contains(actions, admissionv1.Deny) && slices.Contains(actions, admissionv1.Warn) {
		errs = append(errs, errors.New("a binding cannot both Deny and Warn; choose one"))
	}
	if _, err := metav1.LabelSelectorAsSelector(opts.NamespaceSelector); err != nil {
		errs = append(errs, fmt.Errorf("the namespace selector: %w", err))
	}
	return errors.Join(errs...)
}

// bind returns a policy that fails closed, with its binding.
func (opts *AdmissionOptions) bind(name string, spec admissionv1.ValidatingAdmissionPolicySpec) Admission {
	version := admissionv1.SchemeGroupVersion.String()
	spec.FailurePolicy = new(admissionv1.Fail)
	a := Admission{
		Policy: &admissionv1.ValidatingAdmissionPolicy{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       spec,
		},
		Binding: &admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: opts.actions()},
		},
	}
	if opts.NamespaceSelector != nil {
		a.Binding.Spec.MatchResources = &admissionv1.MatchResources{NamespaceSelector: opts.NamespaceSelector.DeepCopy()}
	}
	return a
}
