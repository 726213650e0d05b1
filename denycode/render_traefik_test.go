package denycode_test

import (
	"encoding/json"
	"math/rand/v2"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

func TestTraefik(t *testing.T) {
	trusted := allowlist.MustParse("10.0.0.0/24")
	for _, tt := range []struct {
		rules string
		opts  denycode.FilterOptions
		want  string
	}{
		{rules: "allow 192.0.2.7; allow 2001:db8::/32; deny all;", want: `{"sourceRange": ["192.0.2.7", "2001:db8::/32"]}`},
		{rules: "deny 10.0.0.0/9 code=404; allow 10.0.0.0/8; deny all code=404;", want: `{"sourceRange": ["10.128.0.0/9"], "rejectStatusCode": 404}`},
		{rules: "allow all;", want: `{"sourceRange": ["0.0.0.0/0", "::/0"]}`},
		{"allow ::1; deny all;", denycode.FilterOptions{TrustedProxies: trusted}, `{"sourceRange": ["::1"], "ipStrategy": {"excludedIPs": ["10.0.0.0/24"]}}`},
		{"allow ::1; deny all;", denycode.FilterOptions{TrustedProxies: trusted, TrustedHops: 2}, `{"sourceRange": ["::1"], "ipStrategy": {"depth": 2}}`},
	} {
		list, err := denycode.MustParseRules(tt.rules).Traefik(&tt.opts)
		require.NoError(t, err)
		got, err := json.Marshal(list)
		require.NoError(t, err)
		require.JSONEq(t, tt.want, string(got))
	}
}

func TestTraefikPointsToForwardAuth(t *testing.T) {
	const fits = "allow ::1; deny all;"
	for want, tt := range map[string]struct {
		rules string
		opts  denycode.FilterOptions
	}{
		"[403 511]":        {rules: "deny ::2 code=511;" + fits},
		"respond with 444": {rules: "deny ::2 code=444;"},
		"respond with 499": {rules: "deny ::2 code=499;"},
		"permit somebody":  {rules: "deny all;"},
		"exempt paths":     {fits, denycode.FilterOptions{ExemptPaths: []string{"/healthz"}}},
		"read Forwarded":   {fits, denycode.FilterOptions{TrustedHops: 1, UseForwarded: true}},
		"Unix socket":      {fits, denycode.FilterOptions{TrustUnixSocket: true}},
	} {
		_, err := denycode.MustParseRules(tt.rules).Traefik(&tt.opts)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "forward-auth")
	}
}

// Real Traefik runs this output in test/interop/proxies. This test covers the ends of
// the address space with package net, which Traefik matches with.
func TestPropertyTraefikPermitsExactlyThePermitted(t *testing.T) {
	testenv.SkipUnderRace(t)
	rng := rand.New(rand.NewPCG(3, 8))
	for range 200 {
		slow := append(randomRules(rng, 1+rng.IntN(10)), slowRule{})
		for i := range slow {
			slow[i].status = min(slow[i].status, 400)
		}
		list, err := denycode.MustParseRules("allow 198.51.100.1;" + slow.String()).Traefik(nil)
		require.NoError(t, err)
		for _, client := range slow.edges() {
			_, status := slow.match(client)
			listed := slices.ContainsFunc(list.SourceRange, func(entry string) bool {
				_, block, err := net.ParseCIDR(entry)
				return err == nil && block.Contains(client.AsSlice()) || net.ParseIP(entry).Equal(client.AsSlice())
			})
			require.Equal(t, status == 0, listed, "%v under\n%s", client, slow)
		}
	}
}
