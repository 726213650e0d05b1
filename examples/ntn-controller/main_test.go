package main

import (
	"context"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBadCommandLines(t *testing.T) {
	policy := writeFile(t, "policy.yaml", "posture: AllowlistOnly")
	offline := func(args ...string) []string {
		return append([]string{"network-policy", "--offline", "--api-server=192.0.2.1:6443"}, args...)
	}
	for _, tt := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{allow(",")}, exitUsage, "no entry"},
		{[]string{allow("# gnb.ran.svc")}, exitUsage, "no entry"},
		{[]string{allow(`""`)}, exitUsage, "no entry"},
		{[]string{allow("https://gnb.ran.svc/")}, exitUsage, "https://gnb.ran.svc/"},
		{[]string{allow("a.test,"), "b.test"}, exitUsage, `unexpected argument "b.test"`},
		{[]string{allow("a.test"), "--policy-file", policy}, exitUsage, "not both"},
		{[]string{"--policy-file", writeFile(t, "empty.yaml", "")}, exitFailure, "empty.yaml"},
		{[]string{"--policy-file="}, exitUsage, "is blank"},
		{[]string{"--policy-file", policy, "--policy-file="}, exitUsage, "repeated"},
		{[]string{"admission-policy", "--namespace-selector=a>1"}, exitUsage, "label selector"},
		{[]string{"--candidate-policy-file", "missing.yaml"}, exitFailure, "missing.yaml"},
		{[]string{"--fetch-policy-file", "missing.yaml"}, exitFailure, "missing.yaml"},
		{[]string{"--fetch-allow=a.test", "--fetch-policy-file", policy}, exitUsage, "not both"},
		{[]string{"explain", "https://user@a.test/"}, exitUsage, "user info"},
		{[]string{"--metrics-source-rules", "permit all"}, exitUsage, "permit"},
		{[]string{"--refresh-interval=0s"}, exitUsage, "at least 1s"},
		{[]string{"--no-such-flag"}, exitUsage, "no-such-flag"},
		{[]string{"--fetch-mode=off"}, exitUsage, "unknown flag"},
		{[]string{"netpol"}, exitUsage, "unexpected argument"},
		{[]string{"explain"}, exitUsage, "takes one host:port"},
		{[]string{"explain", "127.1:8001"}, exitUsage, "ends in a number"},
		{[]string{"network-policy", allow("10.0.0.1")}, exitFailure, "give --api-server"},
		{[]string{"admission-policy", "--action=refuse"}, exitUsage, "not Deny, Warn or Audit"},
		{offline("--api-server=api.test:6443"), exitUsage, "not a name"},
		{offline(allow("gnb.ran.svc:8001")), exitFailure, "gnb.ran.svc:8001"},
		{offline("--backend=gnb.ran.svc=ran/app=gnb"), exitUsage, "host:port=target"},
		{offline("--backend=gnb.ran.svc:8001=ran/"), exitUsage, "not a target"},
		{offline("--backend=gnb.ran.svc:8001=ran/app=gnb:0"), exitUsage, "port"},
	} {
		code, stdout, stderr := cli(t, tt.args...)
		require.Equal(t, tt.code, code, "%q: %s", tt.args, stderr)
		require.Contains(t, stderr, tt.want)
		require.Empty(t, stdout)
	}
}

func TestAManagerThatDoesNotStopIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		err := runUntilStopped(ctx, func(context.Context) error { <-t.Context().Done(); return nil })
		require.ErrorContains(t, err, "did not stop")
		require.Equal(t, time.Hour+stopTimeout, time.Since(start))
	})
}

func TestHelp(t *testing.T) {
	code, stdout, _ := cli(t, "--help")
	require.Zero(t, code)
	require.Contains(t, stdout, allowFlag)
	require.Contains(t, stdout, "explain ")
	_, stdout, _ = cli(t, "network-policy", "-h")
	require.Contains(t, stdout, "-api-server")
	require.NotContains(t, stdout, "leader-elect")
	require.NotContains(t, stdout, "zap-")
}

func TestFlagsWithOneDash(t *testing.T) {
	code, stdout, stderr := cli(t, "-leader-elect", "-refresh-interval", "5s", "-"+allowFlag+"=10.0.0.1", "explain", "-namespace", "ran", "10.0.0.1:1")
	require.Zero(t, code, stderr)
	require.Contains(t, stdout, "address_listed")
	_, stdout, _ = cli(t, "explain", "-help")
	require.Contains(t, stdout, "ntn-controller explain host:port")
}

func TestDefaultPushPolicies(t *testing.T) {
	for target, want := range map[string]struct{ withoutFlag, blank bool }{
		"127.0.0.1:8001":     {true, true},
		"127.0.0.1:8002":     {false, true},
		"10.20.0.7:8001":     {false, true},
		"93.184.216.34:8001": {false, true},
		"169.254.169.254:80": {false, false},
	} {
		code, _, _ := cli(t, "explain", target)
		require.Equal(t, want.withoutFlag, code == 0, target)
		code, _, _ = cli(t, "explain", allow(""), target)
		require.Equal(t, want.blank, code == 0, target)
	}
	code, _, _ := cli(t, "explain", allow(""), allow("10.20.0.7"), "127.0.0.1:8001")
	require.Equal(t, exitFailure, code, "a list replaces the default, and a blank beside it opens nothing")
}

func TestVersion(t *testing.T) {
	code, stdout, _ := cli(t, "--version")
	require.Zero(t, code)
	require.Regexp(t, `^ntn-controller \S+ .*go1\.`, stdout)
}

func TestDoesNotLinkAnAPIServer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "sigs.k8s.io/controller-runtime/pkg/manager\n")
	for _, heavy := range []string{"go.etcd.io/", "k8s.io/apiserver/pkg/server", "k8s.io/apiextensions-apiserver/pkg/apiserver", "envtest", "\ntesting\n"} {
		require.NotContains(t, string(out), heavy)
	}
}
