package validate

// This file decides which API versions a policy matches. A policy that names one
// version sees the others converted to it, but matches nothing once that version
// is gone. A policy for "*" always matches, but sees each object unconverted. No one
// policy can do both, so "*" is used only where a CRD shows that it is enough.

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
)

const anyVersion = "*"

// builtInGroups are the groups of Kubernetes that have a dot, as that of a CRD must.
var builtInGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "networking.k8s.io",
	"node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

// isStableBuiltIn reports a version that Kubernetes does not remove, such as apps/v1.
func (k Kind) isStableBuiltIn() bool {
	isBuiltIn := !strings.Contains(k.Group, ".") || slices.Contains(builtInGroups, k.Group)
	return isBuiltIn && !strings.Contains(k.Version, "alpha") && !strings.Contains(k.Version, "beta")
}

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

// A versionComparison says whether another served version can set a checked field under another path.
type versionComparison uint8

const (
	versionsUnknown versionComparison = iota // no CRD was given
	versionsAlike
	versionsDiffer
)

// compareVersions checks the declaration against a CRD, which may be nil.
func (r *Resource) compareVersions(data []byte) (versionComparison, error) {
	if data == nil {
		return versionsUnknown, nil
	}
	crd, declared, err := r.readMatchingCRD(data)
	if err != nil {
		return versionsUnknown, err
	}
	differs := func(v crdschema.Version) bool {
		return v.Served && (len(r.checkMismatches(v.Schema)) > 0 || hasOtherFields(v.Schema, declared))
	}
	if crd.HasConversionWebhook() && slices.ContainsFunc(crd.Versions, differs) {
		return versionsDiffer, nil
	}
	return versionsAlike, nil
}

// hasOtherFields reports whether schema has a field, outside the status, that
// declared lacks. A webhook may convert such a field to a checked one.
func hasOtherFields(schema, declared crdschema.Node) (found bool) {
	schema.Walk(nil, func(p fieldpath.Path, _ crdschema.Node) {
		_, missing := declared.Resolve(p)
		found = found || missing != nil && p[0] != "status"
	})
	return found
}
