package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const hookCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Hook, plural: hooks}
  versions:
  - {name: v1, served: true, schema: {openAPIV3Schema: {properties: {spec: {properties: {url: {type: string}}}}}}}
`

func TestAuditFormats(t *testing.T) {
	for format, want := range map[string]string{
		"text":     `Hook \(example.com\)\n.*\n +spec.url +v1 +destination +url `,
		"fields":   "fields:\n- group: example.com\n  kind: \"Hook\"\n  path: spec.url\n$",
		"markdown": "# Attack surface of `Hook`",
	} {
		r := runCommand(t, hookCRD, "audit", "-o", format, "-")
		require.Equal(t, exitOK, r.status, r.stderr)
		require.Regexp(t, want, r.stdout)
		require.Contains(t, r.stderr, "draft")
	}
	require.JSONEq(t, `{"fields": [{"group": "example.com", "kind": "Hook", "version": "v1", "path": "spec.url", "role": "destination", "form": "url"}]}`,
		runCommand(t, hookCRD, "audit", "-o", "json", "-").stdout)
}

func TestAuditBadInput(t *testing.T) {
	good := writeFile(t, "good.yaml", hookCRD)
	runCommand(t, "", "audit").requireBadInput(t, "name a file with CRDs")
	runCommand(t, "", "audit", good, "missing.yaml").requireBadInput(t, "missing.yaml: no such file")
	runCommand(t, "kind: Pod", "audit", good, "-").requireBadInput(t, "standard input: there is no CustomResourceDefinition")
	runCommand(t, hookCRD, "audit", "-", "-").requireBadInput(t, "only once")
	runCommand(t, "", "audit", "-o", "xml", good).requireBadInput(t, "choose one of text, json")
}

func TestAuditWritesAProfileWhole(t *testing.T) {
	crd := strings.NewReplacer("example.com", "argoproj.io", "Hook", "Application", "url: {type: string}", `source: {properties: {repoURL: {type: string}, chart: {type: string}, helm: {properties: {
		valueFiles: {type: array, items: {type: string}}, valuesObject: {x-kubernetes-preserve-unknown-fields: true}}}}}`).Replace(hookCRD)
	crd = writeFile(t, "crd.yaml", strings.ReplaceAll(crd, "\n\t\t", " "))
	require.NotContains(t, runCommand(t, "", "audit", crd).stdout, "valuesObject", "the profile ignores it")
	fields := runCommand(t, "", "audit", "-o", "fields", crd).stdout
	require.Contains(t, fields, "group: argoproj.io")

	args := []string{"admission", "--policy", writeFile(t, "policy.yaml", scanPolicy), "--crd", crd}
	byDefault, withFile := runCommand(t, "", args...), runCommand(t, fields, append(args, "--fields", "-")...)
	require.Equal(t, exitOK, withFile.status, withFile.stderr)
	require.Equal(t, byDefault.stdout, withFile.stdout)
}
