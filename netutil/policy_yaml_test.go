package netutil_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/netutil"
)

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
