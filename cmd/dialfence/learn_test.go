package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/configfile"
)

func TestLearn(t *testing.T) {
	crd := writeFile(t, "crd.yaml", hookCRD)
	r := runCommand(t, scanObjects, "learn", "-")
	require.Equal(t, exitOK, r.status, r.stderr)
	require.Contains(t, r.stdout, `
posture: AllowlistOnly
scopes:
  team-a:
    - github.com:443 # seen in GitRepository team-a/app spec.url
  team-b:
    - db.example:5432 # seen in Hook team-b/two spec.sinks[0].to
`)
	draft := r.stdout
	policy := writeFile(t, "policy.yaml", draft)
	require.Equal(t, exitOK, runCommand(t, scanObjects, "scan", "--policy", policy, "-").status)

	const log = `starting
[pod/proxy/proxy] {"audit":true,"decision":{"allowed":false,"reason":"name_not_listed","host":"cdn.example","port":443,"scope":"team-b"}}
{"decision":{"allowed":false,"reason":"metadata","addr":"169.254.169.254","class":"Metadata","port":80}}
`
	r = runCommand(t, log, "learn", "--policy", policy, "-", crd)
	require.Equal(t, exitFinding, r.status, r.stderr)
	require.Equal(t, draft+`    - cdn.example:443 # seen in standard input, line 2
# Not added: 169.254.169.254:80: its address is Metadata; seen in standard input, line 3
`, r.stdout)
	require.Contains(t, r.stderr, "not added: 169.254.169.254:80")
}

func TestLearnReadsALongLogThatIsStillBeingWritten(t *testing.T) {
	const decision = `{"decision":{"allowed":false,"reason":"name_not_listed","host":"cdn.example","port":443}}` + "\n"
	path := writeFile(t, "proxy.log", strings.Repeat(strings.Repeat("x", 1<<20)+"\n", configfile.MaxBytes>>20))
	runCommand(t, "", "learn", path).requireBadInput(t, "larger than 64 MiB")

	writer, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer writer.Close()
	_, err = writer.WriteString(decision + decision)
	require.NoError(t, err)
	r := runCommand(t, "", "learn", path)
	require.Equal(t, exitOK, r.status, r.stderr)
	require.Regexp(t, `- cdn.example:443 # seen in .*, line 65, and 1 more\n`, r.stdout)
}
