package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestExplainShowsEachAddress(t *testing.T) {
	s := &settings{
		policyFile:    writeFile(t, "policy.yaml", "posture: AllowlistOnly\ndeny: 10.9.0.0/16\nscopes: {ran: '*.ran.svc:8001'}"),
		candidateFile: writeFile(t, "candidate.yaml", "posture: Unrestricted\ndeny: 10.0.0.7"),
	}
	var dns netutiltest.Resolver
	dns.Set("gnb.ran.svc", "10.0.0.7", "10.9.0.1", "127.0.0.1")
	var out strings.Builder
	require.NoError(t, explain(t.Context(), s, "ran", "gnb.ran.svc:8001", &dns, &out, &out))
	require.Equal(t, `POLICY     ADDRESS         CLASS     VERDICT  REASON       ENTRY
in force   10.0.0.7:8001   Private   allowed  name_listed  *.ran.svc:8001
candidate  10.0.0.7:8001   Private   denied   deny_listed  10.0.0.7
in force   10.9.0.1:8001   Private   denied   deny_listed  10.9.0.0/16
candidate  10.9.0.1:8001   Private   allowed  posture      -
in force   127.0.0.1:8001  Loopback  denied   class        -
candidate  127.0.0.1:8001  Loopback  allowed  posture      -
`, out.String())

	out.Reset()
	require.ErrorIs(t, explain(t.Context(), s, "other", "gnb.ran.svc:8001", &dns, &out, &out), netutil.ErrDenied)
	require.Regexp(t, `in force +gnb.ran.svc:8001 +- +denied +name_not_listed`, out.String())
	require.ErrorContains(t, explain(t.Context(), s, "ran", "unknown.ran.svc:8001", &dns, &out, &out), "no such host")
}

func TestExplainDoesNotConnect(t *testing.T) {
	decoy := celltest.NewDecoy(t)
	address := decoy.Addr.String()
	for _, args := range [][]string{
		{"explain", address, allow(address)},
		{"explain", allow("a.test"), allow(address), address},
		{allow(address), "--leader-elect", "explain", address},
	} {
		code, stdout, stderr := cli(t, args...)
		require.Zero(t, code, stderr)
		require.Regexp(t, `Loopback +allowed +address_listed +`+address, stdout)
	}
	code, stdout, _ := cli(t, "explain", address, allow("a.test"))
	require.Equal(t, exitFailure, code)
	require.Contains(t, stdout, "denied")
	require.Zero(t, decoy.Accepted.Load())
}

func TestExplainSaysWhatItWasNotTold(t *testing.T) {
	code, _, stderr := cli(t, "explain", "10.20.0.7:8001")
	require.Zero(t, code)
	require.Contains(t, stderr, "no policy was given")

	scoped := "--policy-file=" + writeFile(t, "policy.yaml", "posture: AllowlistOnly\nscopes: {ran: 10.20.0.7}")
	_, _, stderr = cli(t, "explain", scoped, "10.20.0.7:8001")
	require.Contains(t, stderr, "without --namespace")
	code, _, stderr = cli(t, "explain", scoped, "--namespace=ran", "10.20.0.7:8001")
	require.Zero(t, code)
	require.Empty(t, stderr)
}
