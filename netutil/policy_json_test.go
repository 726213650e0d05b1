package netutil_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/netutil"
)

var samePolicy = cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{})}

// firstFormat has every key, and must open whole in every release.
const firstFormat = `{
	"posture": {"unlisted": ["Public"], "named": ["Private", "Loopback"], "listedNamesOnly": true},
	"allow": ["*.ran.svc.:8001", "10.0.0.0/8"],
	"deny": ["10.96.0.1"],
	"namesWithin": [],
	"unlistedPorts": [443],
	"nat64": ["64:ff9b:1::/48"],
	"scopes": {"team-a": ["gnb.team-a.svc"]}
}`

func TestJSONFormat(t *testing.T) {
	var p netutil.Policy
	require.NoError(t, json.Unmarshal([]byte(firstFormat), &p))
	require.Equal(t, netutil.Posture{Unlisted: netutil.Public, Named: netutil.Private | netutil.Loopback, ListedNamesOnly: true}, p.Posture)
	data, err := json.Marshal(p)
	require.NoError(t, err)
	require.JSONEq(t, firstFormat, string(data))

	data, err = json.Marshal(netutil.Policy{Posture: netutil.PublicOnly()})
	require.NoError(t, err)
	require.JSONEq(t, `{"posture": "PublicOnly"}`, string(data))

	require.NoError(t, json.Unmarshal([]byte(`{"posture": {"named": "public, link-local"}, "namesWithin": null}`), &p))
	require.Empty(t, cmp.Diff(netutil.Policy{Posture: netutil.Posture{Named: netutil.Public | netutil.LinkLocal}, NamesWithin: new(list(""))}, p, samePolicy))
}

func TestPoliciesSurviveYAML(t *testing.T) {
	for seed := range uint64(300) {
		p := randomPolicy(rand.New(rand.NewPCG(seed, 6)))
		data, err := yaml.Marshal(p)
		require.NoError(t, err)
		var again netutil.Policy
		require.NoError(t, yaml.Unmarshal(data, &again), "%s", data)
		require.Empty(t, cmp.Diff(p, again, samePolicy))
	}
}

var badPolicies = map[string]string{
	`{"denny": "a"}`:                          `"denny": unknown key; the keys are allow, deny,`,
	`{"Deny": "a"}`:                           `"Deny": unknown key`,
	`{"deny": "a", "deny": "b"}`:              `"deny": the key is repeated`,
	`{"scopes": {"a": "x", "a": "y"}}`:        `"a": the key is repeated`,
	`{"scopes": {"a": "*"}}`:                  `"scopes": "a": allowlist: line 1`,
	`{"scopes": ["a"]}`:                       `expected keys`,
	`{"posture": "Public"}`:                   `"Public" is not a posture`,
	`{"posture": {"unlisted": ["Privat"]}}`:   `"Privat" is not a class`,
	`{"posture": {"unlisted": 63}}`:           `"63" is not a class`,
	`{"posture": {"listedOnly": true}}`:       `"listedOnly": unknown key`,
	`{"posture": {"listedNamesOnly": "yes"}}`: `true or false`,
	`{"unlistedPorts": [65536]}`:              `1 to 65535`,
	`{"unlistedPorts": []}`:                   `remove the key`,
	`{"unlistedPorts": ""}`:                   `remove the key`,
	`{"unlistedPorts": null}`:                 `remove the key`,
	`{"nat64": ["64:ff9b:1::/50"]}`:           `its length`,
	`{"namesWithin": "gnb.svc"}`:              `addresses only`,
	`["allow"]`:                               `expected keys`,
}

func TestJSONErrors(t *testing.T) {
	for doc, want := range badPolicies {
		p := allowOnly("kept")
		require.ErrorContains(t, json.Unmarshal([]byte(doc), &p), want)
		require.Equal(t, allowOnly("kept"), p)
	}
}

func FuzzPolicyJSON(f *testing.F) {
	f.Add(firstFormat)
	for doc := range badPolicies {
		f.Add(doc)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		var p, again netutil.Policy
		if p.UnmarshalJSON([]byte(doc)) != nil {
			require.Zero(t, p)
			return
		}
		data, err := json.Marshal(p)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &again))
		require.Empty(t, cmp.Diff(p, again, samePolicy))
	})
}
