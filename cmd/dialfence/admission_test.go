package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/manifest"
)

const admissionCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Hook, plural: hooks}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              url: {type: string}
              sinks: {type: array, items: {type: object, additionalProperties: {type: string}}}
`

// runAdmission runs the command on admissionCRD, which it reads from standard input.
func runAdmission(t *testing.T, policy string, args ...string) result {
	return runCommand(t, admissionCRD, append([]string{"admission", "--policy", writeFile(t, "policy.yaml", policy), "--crd", "-"}, args...)...)
}

func TestAdmissionPrintsAPolicyAndItsBinding(t *testing.T) {
	for _, format := range []string{"yaml", "json"} {
		r := runAdmission(t, "posture: AllowlistOnly\nallow: [hooks.example.com]", "-o", format, "--action", "warn,audit", "--namespace-selector", "tenant!=admin")
		require.Equal(t, exitOK, r.status, r.stderr)
		require.Contains(t, r.stderr, "guarded: Hook spec.url: url-or-host")
		require.NotContains(t, r.stderr, "warning")

		objects, err := manifest.Read(strings.NewReader(r.stdout))
		require.NoError(t, err)
		require.Len(t, objects, 2)
		require.NoError(t, objects[0].DecodeStrict(new(admissionv1.ValidatingAdmissionPolicy)))
		var binding admissionv1.ValidatingAdmissionPolicyBinding
		require.NoError(t, objects[1].DecodeStrict(&binding))
		require.Equal(t, objects[0].Name, binding.Spec.PolicyName)
		require.Equal(t, []admissionv1.ValidationAction{admissionv1.Audit, admissionv1.Warn}, binding.Spec.ValidationActions)
		require.EqualValues(t, "NotIn", binding.Spec.MatchResources.NamespaceSelector.MatchExpressions[0].Operator)
	}
}

func TestAdmissionSaysWhatItLeavesOpen(t *testing.T) {
	r := runAdmission(t, "posture: PublicOnly", "--field", "spec.sinks[].brokers=brokers", "--max-items", "5")
	require.Equal(t, exitFinding, r.status, r.stderr)
	require.Contains(t, r.stdout, "kind: ValidatingAdmissionPolicyBinding")
	require.Contains(t, r.stderr, "limit: Hook spec.sinks has no maxItems, so the policy limits it to 5 items\n")
	require.Contains(t, r.stderr, "uncovered: Hook spec.url: ")
	require.Contains(t, r.stderr, "warning: the posture PublicOnly lets unlisted names through")

	r = runAdmission(t, "posture: PublicOnly", "--field", "spec.sinks[].brokers", "--adjust", writeFile(t, "adjust.yaml", "fields: [{path: spec.url, ignore: true}]"))
	require.Equal(t, exitOK, r.status, r.stderr)
}

func TestAdmissionRefusesBadInput(t *testing.T) {
	const policy = "posture: AllowlistOnly"
	fields := writeFile(t, "fields.yaml", "fields:\n- path: spec.url\n- path: spec.uri\n")
	runAdmission(t, policy, "--fields", fields).requireBadInput(t, "fields.yaml: line 3: spec.uri: the CRD hooks.example.com has no field spec.uri")
	runAdmission(t, policy, "--fields", writeFile(t, "empty.yaml", "")).requireBadInput(t, "empty.yaml: it lists no field")
	runAdmission(t, policy, "--field", "spec.uri").requireBadInput(t, "--field: spec.uri: ")
	runAdmission(t, policy, "--field", "spec.url=uri").requireBadInput(t, `"uri" is not a form`)
	runAdmission(t, policy, "--action", "block").requireBadInput(t, "choose among deny, warn and audit")
	runAdmission(t, policy, "--action", "warn,deny").requireBadInput(t, "both Deny and Warn")
	runAdmission(t, policy, "--help-text", strings.Repeat("a", 1001)).requireBadInput(t, "the help text")
	runAdmission(t, policy, "--max-items", "0").requireBadInput(t, "--max-items")
	runAdmission(t, policy, "--namespace-selector", "a=(").requireBadInput(t, "--namespace-selector")
	runAdmission(t, policy, "more.yaml").requireBadInput(t, "put --crd before each file")
	runAdmission(t, policy, "--crd", writeFile(t, "pod.yaml", "kind: Pod")).requireBadInput(t, "pod.yaml: there is no CustomResourceDefinition")
	runAdmission(t, "posture: Open").requireBadInput(t, "policy.yaml: ")
	runCommand(t, "", "admission").requireBadInput(t, "crd", "policy")

	withoutURL := strings.Replace(admissionCRD, "url:", "color:", 1)
	runCommand(t, withoutURL, "admission", "--policy", writeFile(t, "policy.yaml", policy), "--crd", "-").requireBadInput(t, "would guard nothing", "--field")
}
