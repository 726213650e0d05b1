// Package audit finds the fields of any CustomResourceDefinition that name a
// network destination, which a tenant could aim at something inside the cluster.
//
// It goes by the fields' names, their place and their descriptions, and never
// sees the operator's code. Its result is a draft: someone who knows the operator
// should correct it before an admission policy is generated from it. For the
// operators that have a built-in profile, package admission uses that instead.
//
// [Read] audits the CRDs of a manifest. [FieldsFile] writes the draft for editing,
// and [CRD.Page] writes an attack-surface page.
package audit
