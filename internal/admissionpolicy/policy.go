// Package admissionpolicy builds the objects of a ValidatingAdmissionPolicy, and
// the tests on an object that packages validate and admission both make in Go and in CEL.
package admissionpolicy

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/text"
)

// AnyVersion is the Version of a [Policy] that checks the same paths in every version.
const AnyVersion = "*"

// maxBytes limits a policy: etcd stores 1.5 MiB, managed fields included.
const maxBytes = 1 << 20

// A Policy checks the creates and updates of one kind.
//
// With AnyVersion it always matches, but sees each object unconverted. With one
// version it sees the others converted to that, but matches nothing once an upgrade
// removes the version. No one policy can do both, so Removable adds a second.
type Policy struct {
	Name                         string
	Labels                       map[string]string
	Group, Version, Kind, Plural string
	Removable                    bool             // an upgrade may remove Version
	WithStatus                   bool             // it also checks writes to the status subresource
	Roots                        []fieldpath.Path // the parts of an object that the validations read

	Actions           []admissionv1.ValidationAction // Deny if empty
	NamespaceSelector *metav1.LabelSelector

	Variables   []admissionv1.Variable
	Validations []admissionv1.Validation
}

// Define adds a variable, unless there is one with that expression, and returns a reference to it.
func (p *Policy) Define(name, expr string) string {
	if i := slices.IndexFunc(p.Variables, func(v admissionv1.Variable) bool { return v.Expression == expr }); i >= 0 {
		return "variables." + p.Variables[i].Name
	}
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '-' || !fieldpath.IsName("_"+string(r)) }), "_")
	unique := name
	taken := func(v admissionv1.Variable) bool { return v.Name == unique }
	for n := 2; celexpr.IsReserved(unique) || slices.ContainsFunc(p.Variables, taken); n++ {
		unique = fmt.Sprint(name, n)
	}
	p.Variables = append(p.Variables, admissionv1.Variable{Name: unique, Expression: expr})
	return "variables." + unique
}

// Built is package validate's Admission, which documents its fields.
type Built struct {
	Objects []runtime.Object
	Policy  *admissionv1.ValidatingAdmissionPolicy
	Binding *admissionv1.ValidatingAdmissionPolicyBinding
}

// Build returns the objects to install.
func (p *Policy) Build() (Built, error) {
	if err := p.validate(); err != nil {
		return Built{}, err
	}
	policy, binding := p.bind(p.Name, admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: p.match(p.Version),
		Variables:        p.Variables,
		Validations:      p.Validations,
	})
	if size := policy.Size(); size > maxBytes {
		return Built{}, fmt.Errorf("its %d bytes are too many to store; shorten its lists", size)
	}
	if p.Version == AnyVersion || !p.Removable {
		return Built{Objects: []runtime.Object{policy, binding}, Policy: policy, Binding: binding}, nil
	}
	guard, guardBinding := p.versionGuard()
	return Built{Objects: []runtime.Object{policy, binding, guard, guardBinding}}, nil
}

func (p *Policy) actions() []admissionv1.ValidationAction {
	if len(p.Actions) == 0 {
		return []admissionv1.ValidationAction{admissionv1.Deny}
	}
	return slices.Compact(slices.Sorted(slices.Values(p.Actions)))
}

func (p *Policy) validate() error {
	var errs []error
	if len(validation.IsDNS1123Subdomain(p.Name)) > 0 {
		errs = append(errs, fmt.Errorf("%s is not a Kubernetes object name", text.Quote(p.Name)))
	}
	for _, action := range p.actions() {
		if action != admissionv1.Deny && action != admissionv1.Warn && action != admissionv1.Audit {
			errs = append(errs, fmt.Errorf("the action %s is not Deny, Warn or Audit", text.Quote(string(action))))
		}
	}
	if slices.Contains(p.Actions, admissionv1.Deny) && slices.Contains(p.Actions, admissionv1.Warn) {
		errs = append(errs, errors.New("a binding cannot both Deny and Warn; choose one"))
	}
	if _, err := metav1.LabelSelectorAsSelector(p.NamespaceSelector); err != nil {
		errs = append(errs, fmt.Errorf("the namespace selector: %w", err))
	}
	return errors.Join(errs...)
}

// match returns the constraints for creates and updates of the kind, in version or any that converts to it.
func (p *Policy) match(version string) *admissionv1.MatchResources {
	resources := []string{p.Plural}
	if p.WithStatus {
		resources = append(resources, p.Plural+"/status")
	}
	return &admissionv1.MatchResources{
		MatchPolicy: new(admissionv1.Equivalent),
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{p.Group}, APIVersions: []string{version}, Resources: resources},
		}}},
	}
}

// bind returns a policy that fails closed, with its binding.
func (p *Policy) bind(name string, spec admissionv1.ValidatingAdmissionPolicySpec) (*admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding) {
	version := admissionv1.SchemeGroupVersion.String()
	spec.FailurePolicy = new(admissionv1.Fail)
	policy := &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(p.Labels)},
		Spec:       spec,
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(p.Labels)},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: p.actions()},
	}
	if p.NamespaceSelector != nil {
		binding.Spec.MatchResources = &admissionv1.MatchResources{NamespaceSelector: p.NamespaceSelector.DeepCopy()}
	}
	return policy, binding
}

// versionGuard returns a policy that matches only after Version has been removed.
// Until then, its exclusion covers all versions, which are equivalent to that one.
// It accepts only an update that leaves the Roots alone, so that a finalizer can be removed.
func (p *Policy) versionGuard() (*admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding) {
	const suffix = ".version-guard"
	name := p.Name[:min(len(p.Name), validation.DNS1123SubdomainMaxLength-len(suffix))]
	name = strings.TrimRight(name, ".-") + suffix

	match := p.match(AnyVersion)
	match.ExcludeResourceRules = p.match(p.Version).ResourceRules
	return p.bind(name, admissionv1.ValidatingAdmissionPolicySpec{MatchConstraints: match, Validations: []admissionv1.Validation{{
		Expression: p.Unchanged(),
		Message: fmt.Sprintf("the admission policy for %s was written for version %s, which the cluster no longer has; "+
			"ask an administrator to generate it again, and to delete %s and its binding if the result does not replace them", p.Kind, p.Version, name),
		Reason: new(metav1.StatusReasonForbidden),
	}}})
}

// Unchanged returns the condition that a request is an update that leaves the Roots alone.
func (p *Policy) Unchanged() string {
	tests := []string{"oldObject != null"}
	for _, root := range p.Roots {
		tests = append(tests, fmt.Sprintf("[%s] == [%s]", celexpr.Get(Object, root...), celexpr.Get(OldObject, root...)))
	}
	return strings.Join(tests, " && ")
}

// AddRoot returns roots with the top-level field, or the field of the metadata, that holds path.
func AddRoot(roots []fieldpath.Path, path fieldpath.Path) []fieldpath.Path {
	root := path[:1]
	if root[0] == "metadata" {
		root = path[:2]
	}
	if slices.ContainsFunc(roots, root.HasPrefix) {
		return roots
	}
	return append(roots, root)
}

// YAML returns objects as one file for kubectl apply.
func YAML(objects []runtime.Object) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, obj := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		var document yaml.Node
		if err := document.Encode(content); err != nil {
			return nil, err
		}
		useBlockStyle(&document)
		if err := encoder.Encode(&document); err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// useBlockStyle has each string with quotes in it written as a block, so that
// the quotes of a CEL expression are not doubled.
func useBlockStyle(node *yaml.Node) {
	if node.Style == yaml.SingleQuotedStyle && strings.Contains(node.Value, "'") {
		node.Style = yaml.LiteralStyle
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
