// Package validate lets an operator declare the rules of a resource's fields
// once. The runtime check, the admission policy, the limits in the CRD and the
// attack-surface page are all generated from that declaration, so they cannot disagree.
//
//	var Rules = validate.MustDeclare(
//		validate.Kind{Group: "example.com", Version: "v1", Kind: "Probe", Plural: "probes"},
//		validate.Field("spec", validate.Required()),
//		validate.Field("spec.target", validate.Required(), validate.HostPort()).FlowsTo("the Dialer"),
//		validate.Field("spec.timeout", validate.Duration(time.Minute)).FlowsTo("a deadline"),
//		validate.Status("status.conditions", "written, never read", validate.RiskLow),
//	)
//
// A [Resource] then gives:
//
//   - [Resource.Check] and [Resource.CheckUpdate], for a reconciler or a webhook;
//   - [Resource.Admission], a ValidatingAdmissionPolicy with its binding;
//   - [Resource.PatchCRD], which adds the rules to what controller-gen wrote;
//   - [Resource.Page], the attack-surface page;
//   - [Resource.CheckCoverage], a test that fails when a field has no rule;
//   - [Resource.Warnings], the rules that exclude each other.
//
// Rules that come from an administrator's settings, such as [PermittedBy], are
// added with [Resource.With]. [DestinationPermittedBy] is for a destination in any
// other form, such as an oci:// URL or a list of brokers.
//
// Admission never refuses what the runtime check accepts. It also refuses all
// that the runtime check refuses, except where a rule's documentation says
// otherwise, and then the page says so too.
package validate
