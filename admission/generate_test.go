package admission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

func TestTheDefaultIsWhatAuditFinds(t *testing.T) {
	result, err := generate(t, hookCRD+scalerCRD)
	require.NoError(t, err)
	require.Len(t, result.Policies, 1)
	require.Equal(t, "dialfence.hooks.example.com", result.Policies[0].Policy.Name)
	require.Equal(t, []string{"Hook spec.url: url"}, result.Guarded)
	require.Len(t, result.Uncovered, 2)
	require.Contains(t, result.Uncovered[0], "Hook spec.proxySecretRef: ")
	require.Contains(t, result.Uncovered[1], "Scaler spec.triggers[].metadata: ")
	require.Empty(t, result.Limits)
	require.Empty(t, result.Warnings)
}

func TestGuardingNothingIsAnError(t *testing.T) {
	_, err := generate(t, scalerCRD)
	require.ErrorIs(t, err, admission.ErrNothingGuarded)
	require.ErrorContains(t, err, "Scaler spec.triggers[].metadata")

	_, err = generate(t, hookCRD, "{path: spec.url, immutable: true}")
	require.ErrorIs(t, err, admission.ErrNothingGuarded)
}

func TestKeysOfAMap(t *testing.T) {
	result, err := generate(t, hookCRD+scalerCRD, "path: spec.triggers[].metadata.host", `{path: "spec.triggers[].metadata.servers", form: brokers}`)
	require.NoError(t, err)
	require.Equal(t, []string{
		"Scaler spec.triggers[].metadata.host: url-or-host (a bare host is on the port in spec.triggers[].metadata.port, or else 443)",
		"Scaler spec.triggers[].metadata.servers: brokers",
	}, result.Guarded)
	require.Equal(t, "Scaler spec.triggers has no maxItems, so the policy limits it to 64 items", result.Limits[0])
	require.Contains(t, result.Limits[1], "CEL cost limit")
	require.Contains(t, result.Uncovered, "Hook spec.url: it looks like a destination, and is not among the guarded fields")
	require.Contains(t, result.Uncovered, "Scaler spec.triggers[].metadata: only the guarded keys and fields inside it are checked; another may name a destination")
}

func TestTheFieldWithThePortIsFound(t *testing.T) {
	const (
		host = "host: {type: string}"
		port = host + ", port: {type: integer}"
		want = "(a bare host is on the port in spec.port, or else 443)"
	)
	for _, c := range []struct {
		crd     string
		entries []string
	}{
		{crdOf("DB", port), nil},
		{crdOf("DB", port), []string{"{path: spec.host, form: host}"}},
		{crdOf("DB", port), []string{"{path: spec.host, form: url-or-host}"}},
		{crdOf("DB", host, port), nil},
		{crdOf("DB", host, port), []string{"{path: spec.host, portField: port}"}},
	} {
		result, err := generate(t, c.crd, c.entries...)
		require.NoError(t, err, "%v", c)
		require.Contains(t, result.Guarded[0], want, "%v", c)
	}

	result, err := generate(t, scalerCRD, `{path: "spec.triggers[].metadata.host", form: host}`)
	require.NoError(t, err)
	require.Contains(t, result.Guarded[0], "the port in spec.triggers[].metadata.port")

	result, err = generate(t, crdOf("DB", port), "{path: spec.host, form: hostport}")
	require.NoError(t, err)
	require.Equal(t, []string{"DB spec.host: hostport"}, result.Guarded)
}

func TestAConditionOnAFieldOfALaterVersion(t *testing.T) {
	const url = "url: {type: string}"
	_, err := generate(t, crdOf("Hook", url, url+", type: {type: string}"), "{path: spec.url, unless: {spec.type: pubsub}}")
	require.NoError(t, err)
}

func TestAListKeepsTheLimitOfItsCRD(t *testing.T) {
	result, err := generate(t, crdOf("Pool", "peers: {type: array, maxItems: 100, items: {type: string}}"), "{path: spec.peers, form: hostport}")
	require.NoError(t, err)
	require.Equal(t, []string{"Pool spec.peers[]: hostport"}, result.Guarded)
	require.NotContains(t, strings.Join(result.Limits, "\n"), "maxItems")
	manifest, err := result.YAML()
	require.NoError(t, err)
	require.Contains(t, string(manifest), "at most 100 items")
}

func TestAConditionLeavesAFieldPartlyUncovered(t *testing.T) {
	const (
		unless    = "{path: spec.url, unless: {spec.type: pubsub}}"
		forbidden = "{path: spec.proxySecretRef, forbidden: true}"
	)
	result, err := generate(t, hookCRD, unless, forbidden)
	require.NoError(t, err)
	require.Equal(t, []string{`Hook spec.url: it is checked except when spec.type is "pubsub"`}, result.Uncovered)

	result, err = generate(t, hookCRD, unless, forbidden, "{path: spec.url, when: {spec.type: [pubsub]}, pattern: '[a-z-]+'}")
	require.NoError(t, err)
	require.Empty(t, result.Uncovered)
}

func TestFieldsThatTheCRDRulesOut(t *testing.T) {
	for entry, want := range map[string]string{
		"{kind: Hook, path: spec.uri}":                            "line 2: Hook spec.uri: the CRD hooks.example.com has no field spec.uri; spec has proxySecretRef, retries, type, url",
		"{kind: Hook, path: url}":                                 "a path starts at the top of the object",
		"{kind: Scaler, path: spec.triggers.metadata.host}":       "write spec.triggers[] for its items",
		"{kind: Hok, path: spec.url}":                             "no CRD of that kind and group is given",
		"path: spec.uri":                                          "none of the 2 CRDs has that field",
		"path: spec.retries":                                      "it is an integer, but a destination is a string",
		"path: spec.triggers[].metadata":                          "it is a map; name one of its keys",
		"path: spec.triggers":                                     "its items are not strings",
		"{path: spec.url, when: {type: slack}}":                   "has no field type",
		"{path: spec.url, when: {spec.type: slak}}":               `a rule applies when it is "slak"`,
		"{path: spec.url, form: host, portField: port}":           "has no field spec.port",
		"{path: spec.url, form: host, portField: status.retries}": "in the same object as the host",
		"{path: spec.url, schemes: [HTTPS]}":                      `line 2: spec.url: "HTTPS" is not a scheme`,
		"{path: spec.url, pattern: '('}":                          "line 2: spec.url: ",
		`{path: "spec.triggers[].type", immutable: true}`:         "make the whole list or map Immutable",
	} {
		_, err := generate(t, hookCRD+scalerCRD, entry)
		require.ErrorContains(t, err, want, entry)
	}
	_, err := generate(t, hookCRD+hookCRD)
	require.ErrorContains(t, err, "hooks.example.com is given twice")
}

func TestEntriesThatExcludeEachOtherAreAnError(t *testing.T) {
	_, err := generate(t, hookCRD, "{path: spec.url, form: url}", "{path: spec.url, form: hostport}")
	require.ErrorContains(t, err, "Hook spec.url: no value can pass both")
	require.ErrorContains(t, err, "keep one")
	require.NotContains(t, err.Error(), "AnyOf")
}

func TestEveryServedVersionIsGuarded(t *testing.T) {
	crd := crdOf("Hook", "url: {type: string}", "endpoint: {type: object, properties: {url: {type: string}}}")
	result, err := generate(t, crd)
	require.NoError(t, err)
	require.Equal(t, []string{"Hook spec.url: url", "Hook spec.endpoint.url: url"}, result.Guarded)
	require.Equal(t, []string{"*"}, result.Policies[0].Policy.Spec.MatchConstraints.ResourceRules[0].APIVersions)
	require.Nil(t, result.Policies[0].VersionGuard)

	result, err = generate(t, crd+"  conversion: {strategy: Webhook}\n", "path: spec.endpoint.url")
	require.NoError(t, err)
	require.Equal(t, []string{"v2"}, result.Policies[0].Policy.Spec.MatchConstraints.ResourceRules[0].APIVersions)
	require.NotNil(t, result.Policies[0].VersionGuard)
}

func TestAVersionOfAnotherShapeIsReported(t *testing.T) {
	result, err := generate(t, crdOf("Hook", "url: {type: string}", "url: {type: array, items: {type: string}}"), "path: spec.url")
	require.NoError(t, err)
	require.Equal(t, []string{"Hook spec.url: url; not in example.com/v2, where the field has another shape"}, result.Guarded)
	require.Contains(t, result.Uncovered[0], "Hook spec.url[]: ")
}

func TestWarnings(t *testing.T) {
	crds := readCRDs(t, hookCRD)
	for want, policy := range map[string]netutil.Policy{
		"the posture PublicOnly lets unlisted names through": {Posture: netutil.PublicOnly()},
		"they might resolve to a listed address":             {Scopes: map[string]allowlist.List{"a": allowlist.MustParse("10.0.0.0/8")}},
	} {
		result, err := admission.Generate(crds, policy, nil)
		require.NoError(t, err)
		require.Len(t, result.Warnings, 1)
		require.Contains(t, result.Warnings[0], want)
	}

	result, err := generate(t, crdOf("Hook", "url: {type: string, default: 'https://api.example.com'}"))
	require.NoError(t, err)
	require.Contains(t, result.Warnings[0], `refuses the CRD's default, "https://api.example.com"`)
}
