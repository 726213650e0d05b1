package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil/policyfile"
)

const testedPolicy = "posture: AllowlistOnly\nallow: [gnb.ran.svc:8001]\ntests:\n- allow: gnb.ran.svc:8001\n"

func TestCheckOfACleanFile(t *testing.T) {
	require.Equal(t, result{exitOK, "standard input: ok (tests passed: 1)\n", ""}, runCommand(t, testedPolicy, "check", "-"))
	require.JSONEq(t, `{"files": [{"file": "-", "tests": 1, "failedTests": [], "warnings": []}]}`,
		runCommand(t, testedPolicy, "check", "-o", "json", "-").stdout)
}

func TestCheckReportsFindingsOfEveryFile(t *testing.T) {
	failing := writeFile(t, "failing.yaml", testedPolicy+"- allow: other.ran.svc:8001\n")
	warned := writeFile(t, "warned.yaml", "posture: PublicOnly\nallow: private\n")
	for _, path := range []string{failing, warned} {
		require.Equal(t, exitFinding, runCommand(t, "", "check", path).status, path)
	}
	r := runCommand(t, testedPolicy, "check", failing, warned, "-")
	require.Equal(t, exitFinding, r.status)
	require.Regexp(t, `failing.yaml: .*other.ran.svc:8001.*\n.*warned.yaml: warning: .*private.*\nstandard input: ok`, r.stdout)
	require.Empty(t, r.stderr)
}

func TestCheckBadInput(t *testing.T) {
	good, misspelt := writeFile(t, "good.yaml", testedPolicy), writeFile(t, "misspelt.yaml", "alow: a.example")
	runCommand(t, "", "check").requireBadInput(t, "name a policy file")
	runCommand(t, "", "check", good, misspelt, "missing.yaml").requireBadInput(t, "misspelt.yaml: ", "alow", "missing.yaml: no such file")
	runCommand(t, testedPolicy+"- deny: no-port\n", "check", "-").requireBadInput(t, "no-port")
}

// A real validator tests the schema itself, in test/interop/schema.
func TestSchema(t *testing.T) {
	require.Equal(t, result{exitOK, string(policyfile.Schema()), ""}, runCommand(t, "", "schema"))
}
