package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		r := runCommand(t, "", cmd.Name(), "--help")
		require.Equal(t, exitOK, r.status, r.stderr)
		require.Regexp(t, `(?s)Examples:.*dialfence `+cmd.Name(), r.stdout)
		require.NotEmpty(t, cmd.Short)
	}
}

func TestVersion(t *testing.T) {
	require.Regexp(t, `^dialfence version \S+\n$`, runCommand(t, "", "--version").stdout)
}

func TestUnknownFlag(t *testing.T) {
	runCommand(t, "", "--polcy").requireBadInput(t, "unknown flag: --polcy", "--help")
}

func TestUnknownCommand(t *testing.T) {
	runCommand(t, "", "chek").requireBadInput(t, `unknown command "chek"`, "check")
}

func TestCompletion(t *testing.T) {
	require.Contains(t, runCommand(t, "", "completion", "bash").stdout, "__start_dialfence")
	require.Contains(t, runCommand(t, "", "__complete", "audit", "-o", "").stdout, "markdown")
}
