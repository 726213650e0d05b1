package policyfile_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

const underTest = `posture: AllowlistOnly
cluster: {domain: cluster.local, ranges: [240.240.0.0/16, "2600:1f18:abc::/56"]}
allow: [gnb.ran.svc:8001, github.com:22]
scopes: {team-a: 10.20.0.7, tests: a.example, cluster: [b.example], "true": c.example}
tests:
`

func TestPassingTests(t *testing.T) {
	const tests = `
  - allow: gnb.ran.svc:8001
  - {allow: GNB.ran.svc.cluster.local:8001, address: 240.240.0.1}
  - {deny: gnb.ran.svc:8001, address: 169.254.169.254}
  - deny: gnb.ran.svc:8002
  - {deny: "10.20.0.7:8001", scope: team-b}
  - {allow: "10.20.0.7:8001", scope: team-a}
  - {allow: "https://a.example/#x", scope: tests}
  - {allow: b.example:1, scope: cluster}
  - {allow: c.example:1, scope: true}
  - allow: ssh://git@github.com/org/repo
  - deny: postgres://db.example/app?host=b
`
	require.Equal(t, canonical(t, underTest), canonical(t, underTest+tests))
	report, err := policyfile.Inspect([]byte(underTest + tests))
	require.NoError(t, err)
	require.Equal(t, 11, report.Tests)
	require.Empty(t, report.Failures)
}

func TestFailingTests(t *testing.T) {
	for doc, want := range map[string]string{
		underTest + "- allow: gnb.ran.svc:1":                            "test 1 expects allow, but the policy refused gnb.ran.svc:1: the name is not listed",
		underTest + "- deny: a:1\n- deny: gnb.ran.svc:8001":             "test 2 expects deny, but the policy permitted gnb.ran.svc:8001",
		underTest + "- {deny: gnb.ran.svc:8001, address: 10.0.0.1}":     `it matches the allow entry "gnb.ran.svc:8001"`,
		underTest + "- {allow: \"10.20.0.7:1\", scope: team-b}":         `for scope "team-b"`,
		`{"posture": "PublicOnly", "tests": [{"deny": "a.example:1"}]}`: "add the key address",
	} {
		p, err := policyfile.Parse([]byte(doc))
		require.ErrorIs(t, err, policyfile.ErrTestFailed)
		require.NotErrorIs(t, err, netutil.ErrDenied)
		require.ErrorContains(t, err, want)
		require.Zero(t, p)

		report, inspectErr := policyfile.Inspect([]byte(doc))
		require.NoError(t, inspectErr)
		require.Len(t, report.Failures, 1)
		require.EqualError(t, report.Failures[0], err.Error())
	}
}

func TestMalformedTests(t *testing.T) {
	for tests, want := range map[string]string{
		"- deny: a.example":                          "the port is missing",
		"- deny: 127.1:80":                           "ends in a number",
		"- deny: '*.example:80'":                     "the character '*'",
		"- deny: 10.0.0.0/8":                         "the character '/'",
		"- deny:":                                    "write one value",
		"- deny: [a:1, b:1]":                         "write one value",
		"- {deny: a:1, address: b}":                  "one IP address",
		"- {deny: a:1, address: '10.0.0.1:1'}":       "one IP address",
		"- {deny: '10.0.0.1:1', address: 10.0.0.2}":  "an address already",
		"- {deny: a:1, answer: 10.0.0.2}":            "unknown key; the keys are allow, deny, address, scope",
		"- {deny: a:1, deny: b:1}":                   "repeated",
		"- deny: a:1\n  allow: b:1":                  "exactly one",
		"- scope: a":                                 "exactly one",
		"- a:1":                                      "expected keys",
		"  deny: a:1":                                "write a list",
		"- deny: a:1\ntests:\n- deny: b:1":           "repeated",
		"- allow: failing.example:1\n- deny: broken": "test 2",
	} {
		_, err := policyfile.Inspect([]byte(underTest + tests))
		require.ErrorContains(t, err, want, tests)
		require.NotErrorIs(t, err, policyfile.ErrTestFailed)
	}
}

func ExampleInspect() {
	report, err := policyfile.Inspect([]byte(`
posture: Unrestricted
allow: loopback
tests:
  - deny: 127.0.0.1:80
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Failures[0])
	fmt.Println(report.Warnings[0])
	// Output:
	// policy test failed: test 1 expects deny, but the policy permitted 127.0.0.1:80: the posture reaches Loopback addresses
	// allow: "loopback" is read as a host name, not as a keyword; write 127.0.0.0/8 and ::1; if it is a host's name, write its full name
}
