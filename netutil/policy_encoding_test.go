package netutil_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"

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
		data, err := k8syaml.Marshal(p)
		require.NoError(t, err)
		var again netutil.Policy
		require.NoError(t, k8syaml.Unmarshal(data, &again), "%s", data)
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

func TestYAMLv3ReadsTheKeysOfThePolicyFile(t *testing.T) {
	for _, doc := range []string{
		`posture: PublicOnly, allow: [a, b], deny: c, namesWithin: 10.0.0.0/8, unlistedPorts: [80, 443], scopes: {no: x, 007: y}`,
		`posture: {unlisted: [Public], named: "private, loopback", listedNamesOnly: true}, unlistedPorts: 443`,
		`nat64: "64:ff9b:1::/96", cluster: {domain: Cluster.local, ranges: [240.240.0.0/16]}`,
		`namesWithin: []`,
		`namesWithin: null`,
	} {
		var config struct{ Egress netutil.Policy }
		require.NoError(t, yaml.Unmarshal([]byte("egress: {"+doc+"}"), &config))
		require.True(t, policy(t, doc).Equal(config.Egress), "%s gave %+v", doc, config.Egress)
	}
}

func TestYAMLv3ReadsWhatItWrites(t *testing.T) {
	// This is yaml.v3's output for a Policy of the first release.
	const written = `posture:
    unlisted: 0
    named: 3
    listednamesonly: true
allow: '*.ran.svc:8001,10.0.0.0/8'
deny: ""
nameswithin: null
unlistedports: []
nat64: []
scopes: {}
`
	var p netutil.Policy
	require.NoError(t, yaml.Unmarshal([]byte(written), &p))
	require.True(t, allowOnly("*.ran.svc:8001 10.0.0.0/8").Equal(p), "%+v", p)

	for seed := range uint64(200) {
		p := randomPolicy(rand.New(rand.NewPCG(seed, 7)))
		data, err := yaml.Marshal(p)
		require.NoError(t, err)
		var again netutil.Policy
		require.NoError(t, yaml.Unmarshal(data, &again), "%s", data)
		require.True(t, p.Equal(again), "%s", data)
	}
}

func TestYAMLv3KeepsDefaults(t *testing.T) {
	p := policy(t, `posture: PublicOnly, deny: built.in, unlistedPorts: 80`)
	require.NoError(t, yaml.Unmarshal([]byte("{allow: a, unlistedPorts: 443}"), &p))
	require.Equal(t, policy(t, `posture: PublicOnly, allow: a, deny: built.in, unlistedPorts: 443`), p)
}

func TestYAMLv3Errors(t *testing.T) {
	for doc, want := range map[string]string{
		`denny: a`:                               `"denny": unknown key`,
		`posture: {listedOnly: true}`:            `"listedOnly": unknown key`,
		`cluster: {range: 10.0.0.0/8}`:           `"range": unknown key`,
		`posture: Public`:                        "not a posture",
		`posture: {named: [Privat]}`:             "not a class",
		`unlistedPorts: []`:                      "remove the key",
		`unlistedPorts: null`:                    "remove the key",
		`namesWithin: "::1", nameswithin: null`:  "both of its spellings",
		`deny: a, deny: b`:                       "already defined",
		`allow: a, scopes: {team: "10.0.0.1/8"}`: "host bits",
	} {
		p := allowOnly("kept")
		require.ErrorContains(t, yaml.Unmarshal([]byte("{"+doc+"}"), &p), want)
		require.Equal(t, allowOnly("kept"), p)
	}
}

func TestYAMLv3LeavesValidationToTheProgram(t *testing.T) {
	var p netutil.Policy
	require.NoError(t, yaml.Unmarshal([]byte("nameswithin: gnb.svc"), &p))
	require.ErrorContains(t, p.Validate(), "addresses only")
}

func TestYAMLv3InlinePolicy(t *testing.T) {
	var config struct {
		Listen string
		Egress netutil.Policy `yaml:",inline"`
	}
	require.NoError(t, yaml.Unmarshal([]byte("{listen: a, allow: b, nameswithin: 10.0.0.0/8, unlistedports: [443]}"), &config))
	require.Equal(t, "a", config.Listen)
	require.True(t, policy(t, "allow: b, namesWithin: 10.0.0.0/8, unlistedPorts: 443").Equal(config.Egress))

	written, err := yaml.Marshal(config)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(written, &config))

	for _, doc := range []string{"namesWithin: 10.0.0.0/8", "namesWithin: []", "unlistedPorts: [443], deny: a", "unlistedPorts: 443"} {
		config.Egress = netutil.Policy{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+doc+"}"), &config))
		require.Equal(t, policy(t, doc), config.Egress, doc)
	}
	require.ErrorContains(t, yaml.Unmarshal([]byte("unlistedPorts: []"), &config), "remove the key")
}

func TestYAMLv3EmbeddedPolicyDoesNotDropOtherKeysSilently(t *testing.T) {
	var config struct {
		netutil.Policy `yaml:",inline"`
		Listen         string
	}
	require.ErrorContains(t, yaml.Unmarshal([]byte("{listen: a, allow: b}"), &config), "give the embedded field a name")
}
