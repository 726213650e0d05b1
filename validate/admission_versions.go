package validate

// This file decides which API versions a policy matches. A policy that names one
// version sees the others converted to it, but matches nothing once that version
// is gone. A policy for "*" always matches, but sees each object unconverted.

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/validate/internal/celexpr"
)

const (
	anyVersion         = "*"
	versionGuardSuffix = ".version-guard"
)

// isBuiltIn reports a group that no CRD can have, such as "apps". Kubernetes
// converts between its versions, and does not remove a stable one.
func (k Kind) isBuiltIn() bool { return !strings.Contains(k.Group, ".") }

// match returns the constraints for creates and updates of the kind, in version or any that converts to it.
func (k Kind) match(version string) *admissionv1.MatchResources {
	return &admissionv1.MatchResources{
		MatchPolicy: new(admissionv1.Equivalent),
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{k.Group}, APIVersions: []string{version}, Resources: []string{k.Plural}},
		}}},
	}
}

// needsConversion checks the declaration against a CRD, which may be nil. It
// reports whether some served version can set a checked field under another path.
func (r *Resource) needsConversion(data []byte) (bool, error) {
	if data == nil {
		return false, nil
	}
	crd, _, err := r.readMatchingCRD(data)
	if err != nil {
		return false, err
	}
	differs := func(v crdschema.Version) bool { return v.Served && len(r.checkMismatches(v.Schema)) > 0 }
	return crd.HasConversionWebhook() && slices.ContainsFunc(crd.Versions, differs), nil
}

// versionGuard returns a policy that matches only after the declared version has
// left the CRD. Until then, the exclusion covers all versions, which are equivalent to it.
func (r *Resource) versionGuard() admissionv1.ValidatingAdmissionPolicySpec {
	match := r.kind.match(anyVersion)
	match.ExcludeResourceRules = r.kind.match(r.kind.Version).ResourceRules

	// An update may still change the rest, so that a finalizer can be removed.
	unchanged := []string{"oldObject != null"}
	for _, root := range r.roots {
		unchanged = append(unchanged, fmt.Sprintf("[%s] == [%s]", celexpr.Get("dyn(object)", root...), celexpr.Get("dyn(oldObject)", root...)))
	}
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: match,
		Validations: []admissionv1.Validation{{
			Expression: strings.Join(unchanged, " && "),
			Message: fmt.Sprintf("the admission policy for %s was written for version %s, which the CRD no longer has; ask an administrator to generate it again",
				r.kind.Kind, r.kind.Version),
			Reason: new(metav1.StatusReasonForbidden),
		}},
	}
}
