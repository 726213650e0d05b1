package admission_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

const anyForm = "url-or-host (a bare host is on port 443)"

func TestTheDefaultIsWhatAuditFinds(t *testing.T) {
	result, err := generate(t, hookCRD+scalerCRD)
	require.NoError(t, err)
	require.Len(t, result.Policies, 1)
	require.Equal(t, "dialfence.hooks.example.com", result.Policies[0].Policy.Name)
	require.Equal(t, []string{"Hook spec.url: " + anyForm}, result.Guarded)
	require.Len(t, result.Uncovered, 2)
	require.Contains(t, result.Uncovered[0], "Hook spec.proxySecretRef: ")
	require.Contains(t, result.Uncovered[1], "Scaler spec.triggers[].metadata: ")
	require.Empty(t, result.Unguarded)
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
	require.Empty(t, result.Limits)
	require.Equal(t, []string{"Hook spec.url"}, result.Unguarded)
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
	crds := readCRDs(t, crdOf("Pool", "peers: {type: array, maxItems: 100, items: {type: string}}, more: {type: array, items: {type: string}}"))
	result, err := admission.Generate(crds, listed, &admission.Options{MaxItems: 64, Fields: fieldsOf(t, "{path: [spec.peers, spec.more], form: hostport}")})
	require.NoError(t, err)
	require.Equal(t, []string{"Pool spec.peers[]: hostport", "Pool spec.more[]: hostport"}, result.Guarded)
	require.Equal(t, []string{"Pool spec.more has no maxItems, so the policy limits it to 64 items"}, result.Limits)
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
	require.Equal(t, []string{"Hook spec.url: " + anyForm, "Hook spec.endpoint.url: " + anyForm}, result.Guarded)
	require.Equal(t, []string{"*"}, result.Policies[0].Policy.Spec.MatchConstraints.ResourceRules[0].APIVersions)
	require.Len(t, result.Objects(), 2)

	result, err = generate(t, crd+"  conversion: {strategy: Webhook}\n", "path: spec.endpoint.url")
	require.NoError(t, err)
	require.Equal(t, []string{"v2"}, result.Objects()[0].(*admissionv1.ValidatingAdmissionPolicy).Spec.MatchConstraints.ResourceRules[0].APIVersions)
	require.Len(t, result.Objects(), 4)
}

func TestAVersionOfAnotherShapeIsReported(t *testing.T) {
	result, err := generate(t, crdOf("Hook", "url: {type: string}", "url: {type: array, items: {type: string}}"), "path: spec.url")
	require.NoError(t, err)
	require.Equal(t, []string{"Hook spec.url: " + anyForm + "; not in example.com/v2, where the field has another shape"}, result.Guarded)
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

func TestAdjustChangesOnlyThePathsThatItNames(t *testing.T) {
	crds := readCRDs(t, crdOf("Hook", `url: {type: string}, proxyURL: {type: string}, note: {type: string},
      link: {type: object, properties: {url: {type: string}, endpoint: {type: string}}}`))
	result, err := admission.Generate(crds, listed, &admission.Options{Adjust: fieldsOf(t,
		"{path: spec.link, ignore: true}", "{path: spec.url, form: url}", "{path: spec.proxyURL, immutable: true}", "{path: spec.note, forbidden: true}")})
	require.NoError(t, err)
	require.Equal(t, []string{"Hook spec.proxyURL: " + anyForm, "Hook spec.url: url", "Hook spec.proxyURL: immutable", "Hook spec.note: forbidden"}, result.Guarded)
	require.Empty(t, result.Uncovered)

	_, err = admission.Generate(crds, listed, &admission.Options{Adjust: fieldsOf(t, "{path: spec.lnk, ignore: true}")})
	require.ErrorContains(t, err, "has no field spec.lnk")
}

func TestAnAdjustmentForOneCaseLeavesTheOthersGuarded(t *testing.T) {
	crds, opts := readCRDs(t, hookCRD), &admission.Options{Adjust: fieldsOf(t, "{path: spec.url, when: {spec.type: pubsub}, pattern: '[a-z]+'}")}
	result, err := admission.Generate(crds, listed, opts)
	require.NoError(t, err)
	require.Equal(t, "Hook spec.url: "+anyForm+` unless spec.type is "pubsub"`, result.Guarded[0])

	checker, err := admission.NewChecker(crds, &listed, opts)
	require.NoError(t, err)
	require.Empty(t, checker.Check(objectOf(t, "example.com/v1", "Hook", "type: pubsub, url: project")))
	require.Equal(t, []string{"spec.url schema project:443 name_not_listed"}, brief(checker.Check(objectOf(t, "example.com/v1", "Hook", "type: slack, url: project"))))
}

func TestAProfileTakesThePlaceOfTheGuess(t *testing.T) {
	crd := strings.Replace(crdOf("GitRepository", "url: {type: string}, mirrorURL: {type: string}"), "example.com", "source.toolkit.fluxcd.io", 1)
	result, err := generate(t, crd)
	require.NoError(t, err)
	require.Equal(t, []string{"GitRepository spec.url: " + anyForm}, result.Guarded)
	require.Equal(t, []string{"GitRepository spec.mirrorURL"}, result.Unguarded)

	require.Equal(t, "spec.url", readCRDs(t, crd)[0].Profile()[0].Path)
	checker, err := admission.NewChecker(readCRDs(t, crd), nil, nil)
	require.NoError(t, err)
	require.Len(t, checker.Unguarded(), 1)

	result, err = generate(t, crd, "path: spec.mirrorURL", "{path: spec.url, ignore: true}")
	require.NoError(t, err)
	require.Equal(t, []string{"GitRepository spec.mirrorURL: " + anyForm}, result.Guarded)
	require.Empty(t, result.Unguarded)
}

func TestEachObjectIsLabelledWithThePolicy(t *testing.T) {
	crds := readCRDs(t, crdOf("Hook", "url: {type: string}", "other: {type: string}")+"  conversion: {strategy: Webhook}\n")
	hashes := map[string]int{}
	for _, allow := range []string{"a.example:443, b.example", "a.example:443 b.example", "a.example:443"} {
		result, err := admission.Generate(crds, netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(allow)}, nil)
		require.NoError(t, err)
		for _, obj := range result.Objects() {
			labels := obj.(metav1.Object).GetLabels()
			require.Equal(t, "dialfence", labels["app.kubernetes.io/managed-by"])
			hashes[labels["dialfence/policy-hash"]]++
		}
	}
	require.ElementsMatch(t, []int{8, 4}, slices.Collect(maps.Values(hashes)))
}

// wideCRD has n fields that the guess takes for destinations.
func wideCRD(n int) string {
	properties := make([]string, n)
	for i := range properties {
		properties[i] = fmt.Sprintf("sink%d: {type: object, properties: {url: {type: string}}}", i)
	}
	return crdOf("Wide", strings.Join(properties, ", "))
}

func TestTheFieldsOfOneFormShareAnExpression(t *testing.T) {
	result, err := generate(t, wideCRD(2000))
	require.NoError(t, err)
	require.Len(t, result.Guarded, 2000)
	require.Len(t, result.Policies[0].Policy.Spec.Validations, 1)
	require.Less(t, result.Policies[0].Policy.Size(), 2000*100)
}

func BenchmarkGenerate(b *testing.B) {
	for _, n := range []int{500, 2000, 8000} {
		b.Run(fmt.Sprint(n, " fields"), func(b *testing.B) {
			crd := wideCRD(n)
			for b.Loop() {
				result, err := admission.Generate(readCRDs(b, crd), listed, nil)
				require.NoError(b, err)
				_, err = result.YAML()
				require.NoError(b, err)
			}
		})
	}
}
