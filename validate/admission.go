package validate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
}

// Admission is a ValidatingAdmissionPolicy with its binding. Both must be
// installed, in Kubernetes 1.31 or later.
type Admission struct {
	Policy  *admissionv1.ValidatingAdmissionPolicy
	Binding *admissionv1.ValidatingAdmissionPolicyBinding
}

// YAML returns the two objects as one file for kubectl apply.
func (a Admission) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, obj := range []runtime.Object{a.Policy, a.Binding} {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		var document yaml.Node
		if err := document.Encode(content); err != nil {
			return nil, err
		}
		unescape(&document)
		if err := encoder.Encode(&document); err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// unescape has text with quotes in it written as a block, where CEL reads as it is.
func unescape(node *yaml.Node) {
	if node.Style == yaml.SingleQuotedStyle && strings.Contains(node.Value, "'") {
		node.Style = yaml.LiteralStyle
	}
	for _, child := range node.Content {
		unescape(child)
	}
}

// Admission returns the policy that has the API server do what
// [Resource.CheckUpdate] does, on create and on update. opts may be nil.
//
// It is an error if the largest valid object could exceed the API server's cost
// limits, or if a list is too large for CEL. The error names the field to bound.
func (r *Resource) Admission(opts *AdmissionOptions) (Admission, error) {
	if opts == nil {
		opts = &AdmissionOptions{}
	}
	name := cmp.Or(opts.Name, strings.TrimSuffix(r.kind.Plural+"."+r.kind.Group, "."))
	actions := slices.Compact(slices.Sorted(slices.Values(opts.Actions)))
	if len(actions) == 0 {
		actions = append(actions, admissionv1.Deny)
	}
	w := policyWriter{resource: r}
	if err := errors.Join(checkBinding(name, actions, opts.NamespaceSelector), w.write()); err != nil {
		return Admission{}, fmt.Errorf("admission policy for %s: %w", r.kind.Kind, err)
	}

	version := admissionv1.SchemeGroupVersion.String()
	a := Admission{
		Policy: &admissionv1.ValidatingAdmissionPolicy{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy:    new(admissionv1.Fail),
				MatchConstraints: r.kind.matchResources(),
				Variables:        w.variables,
				Validations:      w.validations,
			},
		},
		Binding: &admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: actions},
		},
	}
	if opts.NamespaceSelector != nil {
		a.Binding.Spec.MatchResources = &admissionv1.MatchResources{NamespaceSelector: opts.NamespaceSelector.DeepCopy()}
	}
	if size := a.Policy.Size(); size > maxPolicy {
		return Admission{}, fmt.Errorf("admission policy for %s: its %d bytes are too many to store; shorten its lists", r.kind.Kind, size)
	}
	return a, nil
}

func checkBinding(name string, actions []admissionv1.ValidationAction, selector *metav1.LabelSelector) error {
	var errs []error
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		errs = append(errs, fmt.Errorf("%q is not a Kubernetes object name", clip(name)))
	}
	for _, action := range actions {
		if action != admissionv1.Deny && action != admissionv1.Warn && action != admissionv1.Audit {
			errs = append(errs, fmt.Errorf("the action %q is not Deny, Warn or Audit", clip(string(action))))
		}
	}
	if slices.Contains(actions, admissionv1.Deny) && slices.Contains(actions, admissionv1.Warn) {
		errs = append(errs, errors.New("a binding cannot both Deny and Warn; choose one"))
	}
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		errs = append(errs, fmt.Errorf("the namespace selector: %w", err))
	}
	return errors.Join(errs...)
}

// matchResources also matches the other versions, which the API server converts to this one.
func (k Kind) matchResources() *admissionv1.MatchResources {
	return &admissionv1.MatchResources{
		MatchPolicy: new(admissionv1.Equivalent),
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{k.Group}, APIVersions: []string{k.Version}, Resources: []string{k.Plural}},
		}}},
	}
}
