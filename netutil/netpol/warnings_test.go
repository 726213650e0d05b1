package netpol_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

// requireWarnings checks that each warning contains the text at its position.
func requireWarnings(t *testing.T, warnings []string, texts ...string) {
	t.Helper()
	require.Len(t, warnings, len(texts), "%q", warnings)
	for i, text := range texts {
		require.Contains(t, warnings[i], text)
	}
}

func TestWarnings(t *testing.T) {
	warnings := func(opts netpol.Options, p netutil.Policy) []string {
		return netpol.Warnings(opts, netpol.Egress{Policy: p}, netpol.Egress{Policy: p})
	}
	requireWarnings(t, warnings(baseOptions(), netutil.Policy{Posture: netutil.PublicOnly()}))
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("gnb.ran.svc, 10.20.0.0/16", "10.20.9.0/24", "")))

	requireWarnings(t, warnings(baseOptions(), allowlistOnly("10.96.0.7", "", "")), "--service-cidr")
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("a.test", "", "10.1.0.0/16")), "namesWithin")
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("10.1.0.0/16", "a.test, *.b.test", "")), "cannot deny a name, so these stay reachable if they resolve to an opened address or pod: a.test, *.b.test")
	requireWarnings(t, warnings(clusterOptions(), allowlistOnly("*.du.ran.svc", "du-1.du.ran.svc", "")), "cannot deny a name")
	requireWarnings(t, warnings(clusterOptions(), netutil.Policy{Scopes: map[string]allowlist.List{"a": allowlist.MustParse("10.1.0.1")}}), "every scope")
}
