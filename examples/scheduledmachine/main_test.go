package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/scheduledmachine/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/scheduledmachine/config"
)

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	rules, err := v1alpha1.Rules(nil)
	require.NoError(t, err)
	bare := []byte(read(t, "testdata/machines.example.com_scheduledmachines.yaml"))

	crd, err := rules.PatchCRD(bare)
	require.NoError(t, err)
	require.Equal(t, string(config.CRD), string(crd), "run go generate")
	page, err := rules.Page(crd)
	require.NoError(t, err)
	require.Equal(t, read(t, "attack-surface.md"), string(page), "run go generate")
	_, policy := command("", "policy")
	require.Equal(t, string(config.Policy), policy, "run go generate")
}

func TestEveryFieldHasARule(t *testing.T) {
	rules, err := v1alpha1.Rules(nil)
	require.NoError(t, err)
	require.NoError(t, rules.CheckCoverage(config.CRD))

	const field = "\n              priority:\n"
	grown := strings.Replace(string(config.CRD), field, "\n              webhook: {type: string}"+field, 1)
	require.ErrorContains(t, rules.CheckCoverage([]byte(grown)), "spec.webhook: has no rule")
}

func TestTheCommandLine(t *testing.T) {
	const sample = "config/sample.yaml"
	for _, c := range []struct {
		args   string
		status int
		output string
	}{
		{"--help", exitValid, "Usage:"},
		{"check -h", exitValid, "Usage:"},
		{"", exitUnreadable, "name a command"},
		{"chek", exitUnreadable, `"chek" is not a command`},
		{"check", exitUnreadable, "name the files"},
		{"check --action Warn " + sample, exitUnreadable, "unknown flag"},
		{"check config", exitUnreadable, "config: cannot be read: is a directory"},
		{"check missing.yaml " + sample, exitUnreadable, sample + ": ok"},
		{"check " + sample + " --bind default=other --bind default=a,workers", exitValid, "ok"},
		{"check --bind other=workers " + sample, exitInvalid, "spec.clusterName: Forbidden"},
		{"check --bind default " + sample, exitUnreadable, "NAMESPACE=CLUSTER"},
		{"check --bind a=b,c=d " + sample, exitUnreadable, "repeat the flag"},
		{"policy --bind a=b --action Warn,Audit", exitValid, "{'a': ['b']}"},
		{"policy --action Warn,Deny", exitUnreadable, "choose one"},
	} {
		status, output := command("", strings.Fields(c.args)...)
		require.Contains(t, output, c.output, c.args)
		require.Equal(t, c.status, status, c.args)
	}

	bare := strings.Replace(read(t, sample), "  namespace: default\n", "", 1)
	status, output := command(bare, "check", "--bind", "team=workers", "-n", "team", "-")
	require.Equal(t, exitValid, status, output)
}

// TestTheBinary is needed because go run turns every failure into 1.
func TestTheBinary(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "scheduledmachine")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, string(output))

	sample := read(t, "config/sample.yaml")
	for status, content := range []string{exitValid: sample, exitInvalid: strings.Replace(sample, "9-17", "9-24", 1), exitUnreadable: "a: ["} {
		cmd := exec.CommandContext(t.Context(), binary, "check", write(t, content))
		output, _ := cmd.CombinedOutput()
		require.Equal(t, status, cmd.ProcessState.ExitCode(), string(output))
	}
}
