package netutil_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

func TestValidate(t *testing.T) {
	for want, p := range map[string]netutil.Policy{
		`the name "gnb.svc"`:   {NamesWithin: new(list("10.0.0.0/8 gnb.svc"))},
		"its length must be":   {NAT64: prefixes("2001:db8::/50")},
		"an IPv6 prefix":       {NAT64: prefixes("10.0.0.0/32")},
		"invalid Prefix":       {NAT64: []netip.Prefix{{}}},
		"write 64:ff9b:1::/48": {NAT64: prefixes("64:ff9b:1::1/48")},
		"can be routed":        {NAT64: prefixes("::/96")},
		"port 0":               {UnlistedPorts: []uint16{443, 0}},
		"no class":             {Posture: netutil.Posture{Named: 1 << 9}},
		"empty name":           {Scopes: map[string]allowlist.List{"": list("a")}},
	} {
		require.ErrorContains(t, p.Validate(), want)
		_, err := netutil.NewDialer(p, nil)
		require.ErrorContains(t, err, want)
	}
	require.NoError(t, new(netutil.Policy).Validate())
}

func TestTheDialerKeepsItsOwnCopy(t *testing.T) {
	const doc = `posture: PublicOnly, namesWithin: 10.0.0.1, unlistedPorts: 443, nat64: "64:ff9b:1::/48", scopes: {a: x}`
	spoil := func(p netutil.Policy) {
		*p.NamesWithin, p.UnlistedPorts[0], p.NAT64[0], p.Scopes["a"] = list("::/0"), 22, wellKnown, list("y")
	}
	given := policy(t, doc)
	d := newDialer(t, given, nil)
	spoil(given)
	spoil(d.Policy())
	require.Equal(t, policy(t, doc), d.Policy())

	given = policy(t, doc)
	require.NoError(t, d.SetPolicy(given))
	spoil(given)
	require.Equal(t, policy(t, doc), d.Policy())
}

func TestCloneAndEqual(t *testing.T) {
	docs := []string{
		`posture: {}`, `posture: PublicOnly`, `allow: a`, `allow: a.`, `deny: a`, `namesWithin: []`, `namesWithin: 10.0.0.1`,
		`unlistedPorts: 80`, `unlistedPorts: [80, 443]`, `nat64: "64:ff9b:1::/96"`, `scopes: {a: x}`, `scopes: {a: y}`, `scopes: {b: x}`,
		`cluster: {domain: a}`, `cluster: {domain: b}`, `cluster: {ranges: 10.0.0.0/8}`,
	}
	for _, a := range docs {
		for _, b := range docs {
			require.Equal(t, a == b, policy(t, a).Clone().Equal(policy(t, b)), "%s and %s", a, b)
		}
	}
	require.True(t, policy(t, `allow: b a, unlistedPorts: [443, 80, 80], scopes: {}`).Equal(policy(t, `allow: A b, unlistedPorts: [80, 443]`)))
}
