package validate

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
)

// versionGuardName returns a valid object name, given that of the policy.
func versionGuardName(policy string) string {
	const suffix = ".version-guard"
	start := policy[:min(len(policy), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(start, ".-") + suffix
}

// versionGuard returns a policy that matches only after the declared version has
// been removed. Until then, the exclusion covers all versions, which are equivalent to it.
//
// If the remaining versions are known to have other fields, it refuses every change.
// Otherwise it applies the validations of policy, and refuses an object with a field
// that is not declared, since that may be a checked field under a new name.
func (r *Resource) versionGuard(name string, versions versionComparison, policy *admissionv1.ValidatingAdmissionPolicySpec) admissionv1.ValidatingAdmissionPolicySpec {
	guard := admissionv1.ValidatingAdmissionPolicySpec{}
	accepted := r.celUnchanged() // so that a finalizer can be removed
	if versions == versionsUnknown {
		either := accepted + " || " + r.celHasOnlyDeclaredFields()
		if len(either) <= celexpr.MaxLength {
			guard, accepted = *policy.DeepCopy(), either
		}
	}
	guard.MatchConstraints = r.kind.match(anyVersion)
	guard.MatchConstraints.ExcludeResourceRules = r.kind.match(r.kind.Version).ResourceRules
	guard.Validations = slices.Insert(guard.Validations, 0, admissionv1.Validation{
		Expression: accepted,
		Message: fmt.Sprintf("the admission policy for %s was written for version %s, which the cluster no longer has; "+
			"ask an administrator to generate it again, and to delete %s and its binding if the result does not replace them",
			r.kind.Kind, r.kind.Version, name),
		Reason: new(metav1.StatusReasonForbidden),
	})
	return guard
}

// celUnchanged returns the condition that a request is an update that changes nothing that the checks read.
func (r *Resource) celUnchanged() string {
	tests := []string{"oldObject != null"}
	for _, root := range r.roots {
		tests = append(tests, fmt.Sprintf("[%s] == [%s]", celexpr.Get(celObject, root...), celexpr.Get(celOldObject, root...)))
	}
	return strings.Join(tests, " && ")
}

// celHasOnlyDeclaredFields returns the condition that the object has no field
// that the declaration does not name, except in its metadata and status.
func (r *Resource) celHasOnlyDeclaredFields() string {
	var paths []fieldpath.Path
	for _, d := range r.declarations {
		paths = append(paths, d.path)
	}
	for _, c := range r.checks {
		paths = slices.Concat(paths, c.readPaths(), c.dependencies())
	}
	paths = slices.DeleteFunc(paths, func(p fieldpath.Path) bool {
		return len(p) == 0 || crdschema.IsStandardField(p) || p[0] == "status"
	})
	if len(paths) == 0 {
		return "true"
	}
	paths = append(paths, fieldpath.Path{"apiVersion"}, fieldpath.Path{"kind"}, fieldpath.Path{"metadata"}, fieldpath.Path{"status"})
	return celHasOnlyPaths(celObject, nil, paths)
}

// celHasOnlyPaths returns the condition that v, the value at p, has nothing but what
// paths lead to. A value inside which no path continues may hold anything.
func celHasOnlyPaths(v string, p fieldpath.Path, paths []fieldpath.Path) string {
	steps := nextSteps(p, paths)
	inner := fmt.Sprint("x", len(p))

	var tests []string
	switch {
	case slices.Contains(steps, fieldpath.EachItem):
		tests = []string{"type(" + v + ") == list"}
	case slices.ContainsFunc(steps, fieldpath.IsCollection):
		tests = []string{"type(" + v + ") == map"}
	default:
		tests = []string{"type(" + v + ") == map", v + ".all(k, k in " + celexpr.List(steps, celexpr.Quote) + ")"}
	}
	for _, step := range steps {
		if len(nextSteps(p.With(step), paths)) == 0 {
			continue
		}
		values := v
		if step == fieldpath.EachValue {
			values = fmt.Sprintf("%s.map(k, %[1]s[k])", v)
		} else if step != fieldpath.EachItem {
			values = "[" + celexpr.Get(v, step) + "]"
		}
		tests = append(tests, fmt.Sprintf("%s.all(%s, %[2]s == null || %s)", values, inner, celHasOnlyPaths(inner, p.With(step), paths)))
	}
	return strings.Join(tests, " && ")
}

// nextSteps returns, sorted, the steps with which some of paths continue after p.
func nextSteps(p fieldpath.Path, paths []fieldpath.Path) []string {
	var steps []string
	for _, path := range paths {
		if len(path) > len(p) && path.HasPrefix(p) {
			steps = append(steps, path[len(p)])
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}
