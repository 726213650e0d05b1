package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const diffBase = "posture: AllowlistOnly\nallow: [gnb.ran.svc:8001, api.example.com.:443, 10.1.0.0/24]\n"

func TestDiffPrintsEachDifference(t *testing.T) {
	proposed := writeFile(t, "new.yaml", "posture: AllowlistOnly\nallow: ['*.ran.svc:8001', api.example.com:443, 10.1.0.0/25]\n")

	r := runCommand(t, diffBase, "diff", "-", proposed)
	require.Equal(t, result{status: 1, stdout: `Newly permitted:
  + allow: "*.ran.svc:8001" is added; for example other.ran.svc:8001 at 10.0.0.1
No longer permitted:
  - allow: "10.1.0.0/24" is removed; for example 10.1.0.128:443
Newly looked up through the DNS search list, where another name may answer (a trailing dot or cluster.domain prevents that):
  ~ api.example.com
`}, r)

	r = runCommand(t, diffBase, "diff", "-o", "json", "-", proposed)
	require.Equal(t, 1, r.status)
	require.JSONEq(t, `{
		"widened": [{"scope": "", "host": "other.ran.svc", "address": "10.0.0.1:8001", "change": "allow: \"*.ran.svc:8001\" is added"}],
		"narrowed": [{"scope": "", "host": "", "address": "10.1.0.128:443", "change": "allow: \"10.1.0.0/24\" is removed"}],
		"lookups": ["api.example.com"]
	}`, r.stdout)
}

func TestDiffStatus(t *testing.T) {
	base := writeFile(t, "old.yaml", diffBase)
	for _, c := range []struct {
		proposed       string
		status         int
		stdout, stderr string
	}{
		{diffBase, 0, "permit the same", ""},
		{diffBase + "deny: 10.1.0.1", 0, "Nothing is newly permitted", ""},
		{diffBase + "deny: private", 0, `- deny: "private" is added`, ""},
		{diffBase + "deny: api.example.com:443", 0, "No longer permitted", "warning: standard input: "},
		{diffBase + "scopes: {a: 10.2.0.1}", 1, `for scope "a"`, ""},
		{"posture: AllowlistOnly\nallow: api.example.com:443", 1, "search list", ""},
	} {
		r := runCommand(t, c.proposed, "diff", base, "-")
		require.Equal(t, c.status, r.status, c.proposed)
		require.Contains(t, r.stdout, c.stdout)
		require.Contains(t, r.stderr, c.stderr)
	}
	require.JSONEq(t, `{"widened": [], "narrowed": [], "lookups": []}`, runCommand(t, "", "diff", "-o", "json", base, base).stdout)
}

func TestDiffWarnsOnceAndOfTheNewFileOnly(t *testing.T) {
	old := writeFile(t, "old.yaml", diffBase+"deny: default")
	r := runCommand(t, diffBase+"deny: private", "diff", old, "-")
	require.Equal(t, 1, strings.Count(r.stderr, "warning:"), r.stderr)
	require.Contains(t, r.stderr, `"private"`)
}

func TestDiffBadInput(t *testing.T) {
	base := writeFile(t, "old.yaml", diffBase)
	runCommand(t, "", "diff", base).requireBadInput(t, "two policy files")
	runCommand(t, "", "diff", base, "missing.yaml").requireBadInput(t, "missing.yaml")
	runCommand(t, "allow: '*'", "diff", "-", base).requireBadInput(t, "standard input", "no entry matches every host")
	runCommand(t, diffBase+"tests: [{deny: '10.1.0.1:80'}]", "diff", base, "-").requireBadInput(t, "policy test failed")
}
