package denycode_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func TestBuilderKeepsTheOrderOfCalls(t *testing.T) {
	var b denycode.Builder
	b.Allow(allowlist.MustParse("10.0.0.6"))
	b.Deny(allowlist.MustParse("10.0.0.5-10.0.0.9"), 511)
	b.Allow(allowlist.List{})
	b.Deny(allowlist.MustParse("fd00::/8"), 0)

	closed, err := b.DenyRest(404)
	require.NoError(t, err)
	open, err := b.AllowRest()
	require.NoError(t, err)
	b.Deny(allowlist.MustParse("10.0.0.4"), 0) // changes neither

	want := map[string]int{"10.0.0.4": 404, "10.0.0.5": 511, "10.0.0.6": 0, "10.0.0.9": 511, "fd00::1": 403}
	requireStatuses(t, closed, want)
	requireRoundTrip(t, closed)
	want["10.0.0.4"] = 0
	requireStatuses(t, open, want)
}

func TestBuilderKeepsAnIPv6RangeOutOfIPv4(t *testing.T) {
	var b denycode.Builder
	b.Allow(allowlist.MustParse("::-::1:0:0:5"))
	rules, err := b.DenyRest(0)
	require.NoError(t, err)
	requireStatuses(t, denycode.MustParseRules(rules.String()), map[string]int{"::1:0:0:5": 0, "192.0.2.1": 403})
}

func TestBuilderReportsEveryError(t *testing.T) {
	var b denycode.Builder
	b.Allow(allowlist.MustParse("10.0.0.1, office.example.com"))
	b.Deny(allowlist.MustParse("10.0.0.2:443"), 0)
	b.Deny(allowlist.MustParse("10.0.0.3"), 200)

	rules, err := b.AllowRest()
	require.Zero(t, rules)
	for _, want := range []string{"office.example.com", "10.0.0.2:443", "code 200"} {
		require.ErrorContains(t, err, want)
	}

	rules, err = new(denycode.Builder).DenyRest(65536 + 511)
	require.Zero(t, rules)
	require.ErrorContains(t, err, "400 to 599")
}
