package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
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

	// CRD is the kind's CustomResourceDefinition, in YAML or JSON. Only a built-in
	// kind can do without it. The declared paths are checked against it, since a
	// misspelt one would check nothing.
	CRD []byte

	// IgnoreCostLimits generates the policy even if the largest valid object could
	// exceed the API server's CEL cost limits. The API server refuses an object that
	// does exceed them, so this may refuse a valid one, but admits no invalid one.
	IgnoreCostLimits bool
}

// Admission is what to install, in Kubernetes 1.31 or later.
type Admission struct {
	// Objects are a ValidatingAdmissionPolicy and its binding. If the policy relies
	// on the conversion to one version, a second pair follows, which refuses every
	// change once an upgrade has removed that version. Install them all.
	Objects []runtime.Object

	// Policy and Binding point to the Objects if those are one pair. Otherwise they
	// are nil, so that no program installs half of the result.
	Policy  *admissionv1.ValidatingAdmissionPolicy
	Binding *admissionv1.ValidatingAdmissionPolicyBinding
}

// YAML returns the Objects as one file for kubectl apply.
func (a Admission) YAML() ([]byte, error) { return admissionpolicy.YAML(a.Objects) }

// Admission returns the policy that has the API server do what
// [Resource.CheckUpdate] does, on create and on update, in every version of the
// kind. For a built-in kind, opts may be nil.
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
	k := r.kind
	w := policyWriter{resource: r, ignoreCost: opts.IgnoreCostLimits, Policy: admissionpolicy.Policy{
		Name:  cmp.Or(opts.Name, strings.TrimSuffix(k.Plural+"."+k.Group, ".")),
		Group: k.Group, Version: k.Version, Kind: k.Kind, Plural: k.Plural, Roots: r.roots,
		Removable: !k.isBuiltIn() || strings.Contains(k.Version, "alpha") || strings.Contains(k.Version, "beta"),
		Actions:   opts.Actions, NamespaceSelector: opts.NamespaceSelector,
	}}
	// For many built-in kinds, a write to the status can also change the labels and annotations.
	w.WithStatus = k.isBuiltIn() && slices.ContainsFunc(r.roots, func(root fieldpath.Path) bool {
		return root[0] == "metadata" && (root[1] == "labels" || root[1] == "annotations")
	})
	if err := w.write(); err != nil {
		return Admission{}, err
	}

	var declared crdschema.Node
	switch {
	case opts.CRD != nil:
		crd, root, err := r.readMatchingCRD(opts.CRD)
		if err != nil {
			return Admission{}, err
		}
		if declared = root; !r.needsConversion(crd, root) {
			w.Version = admissionpolicy.AnyVersion
		}
	case !k.isBuiltIn():
		return Admission{}, errors.New("set AdmissionOptions.CRD to the kind's CustomResourceDefinition; without it, a misspelt path or plural would check nothing")
	}
	if err := w.writeSpellings(declared); err != nil {
		return Admission{}, err
	}
	built, err := w.Build()
	return Admission(built), err
}

// builtInGroups are the API groups of Kubernetes itself.
var builtInGroups = []string{
	"", "apps", "autoscaling", "batch", "policy",
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "networking.k8s.io",
	"node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

func (k Kind) isBuiltIn() bool { return slices.Contains(builtInGroups, k.Group) }

// needsConversion reports whether another served version can set a checked field under another path.
func (r *Resource) needsConversion(crd *crdschema.CRD, declared crdschema.Node) bool {
	return crd.HasConversionWebhook() && slices.ContainsFunc(crd.Versions, func(v crdschema.Version) bool {
		return v.Served && (len(mismatches(v.Schema, nil, r.checks)) > 0 || v.Schema.HasFieldsBeyond(declared))
	})
}
