package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestExplainShowsEachAddress(t *testing.T) {
	s := &settings{push: egressconfig.Config{
		PolicyFile:    writeFile(t, "policy.yaml", "posture: AllowlistOnly\ndeny: 10.9.0.0/16\nscopes: {ran: '*.ran.svc:8001'}"),
		CandidateFile: writeFile(t, "candidate.yaml", "posture: Unrestricted\ndeny: 10.0.0.7"),
	}}
	var dns netutiltest.Resolver
	dns.Set("gnb.ran.svc", "10.0.0.7", "10.9.0.1", "127.0.0.1")
	var out strings.Builder
	explain := func(namespace, target string) error {
		return (&explainer{namespace: namespace, resolver: &dns}).explain(t.Context(), s, target, &out, &out)
	}
	require.NoError(t, explain("ran", "gnb.ran.svc:8001"))
	require.Equal(t, `POLICY     ADDRESS         CLASS     VERDICT  REASON       ENTRY
in force   10.0.0.7:8001   Private   allowed  name_listed  *.ran.svc:8001
candidate  10.0.0.7:8001   Private   denied   deny_listed  10.0.0.7
in force   10.9.0.1:8001   Private   denied   deny_listed  10.9.0.0/16
candidate  10.9.0.1:8001   Private   allowed  posture      -
in force   127.0.0.1:8001  Loopback  denied   class        -
candidate  127.0.0.1:8001  Loopback  allowed  posture      -
`, out.String())

	out.Reset()
	require.ErrorIs(t, explain("other", "gnb.ran.svc:8001"), netutil.ErrDenied)
	require.Regexp(t, `in force +gnb.ran.svc:8001 +- +denied +name_not_listed`, out.String())
	require.ErrorContains(t, explain("ran", "unknown.ran.svc:8001"), "no such host")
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
	require.Equal(t, exitFailure, code)
	require.Contains(t, stderr, "no policy was given")

	scoped := "--policy-file=" + writeFile(t, "policy.yaml", "posture: AllowlistOnly\nscopes: {ran: 10.20.0.7}")
	_, _, stderr = cli(t, "explain", scoped, "10.20.0.7:8001")
	require.Contains(t, stderr, "without --namespace")
	code, _, stderr = cli(t, "explain", scoped, "--namespace=ran", "10.20.0.7:8001")
	require.Zero(t, code)
	require.Empty(t, stderr)
}

func TestExplainAsksEitherPolicy(t *testing.T) {
	flags := []string{"explain", allow("10.0.0.1"), "--fetch-scope=ran=10.0.0.2:443", "--namespace=ran", "--cluster-ranges=93.184.0.0/16"}
	for args, want := range map[string]string{
		"10.0.0.1:443":          "allowed +address_listed",
		"10.0.0.2:443":          "denied",
		"--fetch 10.0.0.2:443":  "allowed +address_listed",
		"https://10.0.0.2/gp":   "allowed +address_listed",
		"http://10.0.0.2/gp":    "denied",
		"https://10.0.0.1/gp":   "denied",
		"https://93.185.0.1/gp": "Public +allowed +posture",
		"https://93.184.0.1/gp": "Private +denied",
	} {
		code, stdout, stderr := cli(t, append(flags, strings.Fields(args)...)...)
		require.Regexp(t, want, stdout, args)
		require.Equal(t, strings.Contains(want, "allowed"), code == 0, "%s: %s", args, stderr)
	}
}
