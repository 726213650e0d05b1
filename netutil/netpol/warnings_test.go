package netpol_test

import (
	"strings"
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

func TestTheWarningSaysWhyABackendHasNoEffect(t *testing.T) {
	for _, c := range []struct{ backend, allow, deny, want string }{
		{"a.test:443=10.1.0.7", "b.test:443", "", "write its host and port as the policy lists them"},
		{"a.test:443=240.240.0.1", "a.test:443", "", "Reserved"},
		{"a.test:443=10.1.0.7", "*.test", "10.1.0.0/24", "10.1.0.0/24"},
		{"a.test:443=ops/app=a", "*.test", "a.test", "would not connect: destination not allowed: a.test:443"},
		{"10.96.0.7:443=ops/app=a", "10.96.0.7", "10.96.0.0/24", "10.96.0.0/24"},
		{"10.96.0.7:443=169.254.169.254", "10.96.0.7", "", "is a Metadata address"},
	} {
		opts, err := parseFlags("--no-api-server", "--service-cidr=10.96.0.0/12", "--backend="+c.backend, "--backend=b.test:443=ops/app=b")
		require.NoError(t, err)
		warnings := netpol.Warnings(opts, netpol.Egress{Policy: allowlistOnly(c.allow+",b.test:443", c.deny, "")})
		requireWarnings(t, warnings, c.want)
		require.Contains(t, warnings[0], "--backend "+c.backend+" has no effect")
	}
}

// $KUBERNETES_SERVICE_HOST is the address that people find first.
func TestAnAPIServerThatLooksLikeItsClusterIP(t *testing.T) {
	for args, want := range map[string][]string{
		"--api-server=10.96.0.1:443":                            {"10.96.0.1:443 looks like its ClusterIP"},
		"--api-server=[fd00:96::1]:443,10.96.0.1:443":           {"[fd00:96::1]:443 looks like its ClusterIP"},
		"--api-server=10.96.0.1:443,172.18.0.2:6443":            nil,
		"--api-server=10.96.0.1:443,10.0.0.0/28:443":            nil,
		"--api-server=10.0.0.1:443 --service-cidr=10.96.0.0/12": nil,
		"--api-server=10.0.0.1:6443":                            nil,
		"--api-server=10.0.0.4:443":                             nil,
	} {
		opts, err := parseFlags(strings.Fields(args)...)
		require.NoError(t, err)
		requireWarnings(t, netpol.Warnings(opts), want...)
		_, warnings, err := netpol.CompileCilium(opts)
		require.NoError(t, err)
		requireWarnings(t, warnings, want...)
	}
}
