// Package admission confines an operator that you cannot change. From its
// CustomResourceDefinitions and a [netutil.Policy] it generates
// ValidatingAdmissionPolicies, which refuse a resource that names a destination
// outside the policy. It is the logic of the command `dialfence admission`.
//
// Read the CRDs with [ReadCRDs], and call [Generate]. By default that guards the
// fields of the kind's built-in profile or, if it has none, those that package
// audit finds. [Options.Adjust] changes that choice, and [Options.Fields] replaces
// it; [ParseFields] reads either from a file. A [Checker] gives the same verdicts without a cluster.
//
// Admission sees only the text of a resource: not what a name resolves to, not a
// redirect, and not the contents of a Secret. [Result.Uncovered] lists the fields
// that stay open. For an operator whose code you own, use package validate.
package admission
