package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

const explainPolicy = `posture: AllowlistOnly
cluster: {domain: cluster.local}
allow: ["*.ran.svc:8001", "192.0.2.7:22"]
deny: 10.9.0.0/16
scopes: {team-a: "10.20.0.7:443"}
`

func runExplain(t *testing.T, args string) result {
	t.Helper()
	return runCommand(t, explainPolicy, append([]string{"explain", "--policy", "-"}, strings.Fields(args)...)...)
}

func TestExplainShowsEachAddress(t *testing.T) {
	r := runExplain(t, "--resolve GNB.ran.svc=10.0.0.7,10.9.0.1 ws://gnb.ran.svc.cluster.local:8001/path")
	require.Equal(t, result{exitOK, `gnb.ran.svc.cluster.local:8001 is permitted
  permitted gnb.ran.svc.cluster.local:8001 at 10.0.0.7: it matches the allow entry "*.ran.svc:8001"
  refused gnb.ran.svc.cluster.local:8001 at 10.9.0.1: it matches the deny entry "10.9.0.0/16"
`, ""}, r)
}

func TestExplainVerdicts(t *testing.T) {
	for args, want := range map[string]result{
		"ssh://git:hunter2@192.0.2.7/repo":                       {exitOK, "192.0.2.7:22 is permitted", ""},
		"--scope team-a https://10.20.0.7":                       {exitOK, "is permitted", ""},
		"192.0.2.7:22 https://10.20.0.7":                         {exitFinding, `to permit it, allow "10.20.0.7:443"`, ""},
		"--scope team-b https://10.20.0.7":                       {exitFinding, "is refused", `nothing to the scope "team-b"`},
		"--resolve gnb.ran.svc=169.254.169.254 gnb.ran.svc:8001": {exitFinding, "Metadata", ""},
		"--resolve other.svc=10.0.0.7 192.0.2.7:22":              {exitOK, "is permitted", "other.svc, which is not the host"},
	} {
		r := runExplain(t, args)
		require.Equal(t, want.status, r.status, args)
		require.Contains(t, r.stdout, want.stdout, args)
		require.Contains(t, r.stderr, want.stderr, args)
		require.NotContains(t, r.stdout, "hunter2")
	}
}

func TestExplainTakesEveryForm(t *testing.T) {
	for arg, want := range map[string]string{
		"git@github.com:org/repo.git":        "[github.com:22]",
		"registry-1.docker.io/bitnamicharts": "[registry-1.docker.io:443]",
		"192.0.2.7":                          "[192.0.2.7:443]",
		"a.example:9092, nats://b.example":   "[a.example:9092 b.example:4222]",
		"https://a.example/{{ .key }}":       "[a.example:443]",
		"https://bücher.example":             "[xn--bcher-kva.example:443]",
	} {
		targets, err := parseTargets([]string{arg})
		require.NoError(t, err, arg)
		require.Equal(t, want, fmt.Sprint(targets))
	}
	require.Equal(t, exitOK, runExplain(t, "git@192.0.2.7:org/repo.git").status)
	require.Contains(t, runExplain(t, "amqp://u:pa$$@192.0.2.7:22").stderr, "write $ as %24")
	runExplain(t, "postgres://192.0.2.7:22/db?host=other").requireBadInput(t, "may name another host")
}

func TestExplainJSON(t *testing.T) {
	r := runExplain(t, "-o json 10.20.0.7:443")
	var got struct{ Targets []explanation }
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &got))
	require.Equal(t, exitFinding, r.status)
	require.Equal(t, "10.20.0.7:443", got.Targets[0].Suggestion)
	require.Equal(t, netutil.Private, got.Targets[0].Decisions[0].Class)
}

func TestExplainOfANameWithoutAddresses(t *testing.T) {
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.PublicOnly()}, &netutil.Options{Resolver: new(netutiltest.Resolver)})
	require.NoError(t, err)
	targets, err := parseTargets([]string{"missing.example:443"})
	require.NoError(t, err)
	e := explain(t.Context(), dialer, targets[0])
	require.False(t, e.Allowed)

	var out strings.Builder
	printExplanations(&out, []explanation{e})
	require.Regexp(t, `not ruled out.*\n.*no such host; give one with --resolve`, out.String())
}

func TestExplainNeverConnects(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	require.Equal(t, exitOK, runCommand(t, "posture: Unrestricted", "explain", "--policy=-", listener.Addr().String()).status)

	require.NoError(t, listener.SetDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = listener.Accept()
	require.True(t, errors.Is(err, os.ErrDeadlineExceeded), err)
}

func TestExplainBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"":                             "name a target",
		"192.0.2.7:22 192.0.2.7:0":     "target 2: ",
		"--resolve a.svc 192.0.2.7:22": "write NAME=ADDR",
		"--resolve a=b 192.0.2.7:22":   `"b" is not an IP address`,
	} {
		runExplain(t, args).requireBadInput(t, want)
	}
	runCommand(t, "", "explain", "192.0.2.7:22").requireBadInput(t, `"policy" not set`)
	runCommand(t, explainPolicy+"tests: [{allow: '10.9.0.1:80'}]", "explain", "--policy=-", "192.0.2.7:22").requireBadInput(t, "standard input: ", "10.9.0.1:80")
}
