package validate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	v "github.com/dialfence/dialfence/validate"
)

// crdWith returns a CRD of Probe whose root has the given properties.
func crdWith(properties string) []byte {
	head, _, _ := strings.Cut(probeCRD, "properties:")
	return []byte(head + "properties: {" + properties + "}\n")
}

func specWith(properties string) []byte {
	return crdWith("spec: {type: object, properties: {" + properties + "}}")
}

func TestPatchCRD(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec.name", v.Required(), v.Length(0, 9), v.Length(0, 20), v.Pattern("[a-z]+", "letters")),
		v.Field("spec.id", v.Range(0, 1<<36-1)),
		v.Field("spec.modes", v.MaxItems(2), v.Each(v.Enum("a", "b"))),
	)
	const immutable = `{rule: self == oldSelf}`
	patched, err := rules.PatchCRD(specWith(`name: {type: string, description: kept, x-kubernetes-validations: [` + immutable + `]},
          id: {type: integer, default: 9007199254740993}, modes: {type: array, items: {type: string}}`))
	require.NoError(t, err)

	want, err := yaml.YAMLToJSON(crdWith(`spec: {type: object, required: [name], properties: {
          name: {type: string, description: kept, minLength: 1, maxLength: 9,
            x-kubernetes-validations: [` + immutable + `, {rule: "size(self) <= 9 && (self.matches('^(?:[a-z]+)$'))", message: must be letters}]},
          id: {type: integer, default: 9007199254740993, minimum: 0, maximum: 68719476735},
          modes: {type: array, maxItems: 2, items: {type: string, enum: [a, b]}}}}`))
	require.NoError(t, err)
	got, err := yaml.YAMLToJSON(patched)
	require.NoError(t, err)
	require.Equal(t, string(want), string(got))

	again, err := rules.PatchCRD(patched)
	require.NoError(t, err)
	require.Equal(t, string(patched), string(again))
}

func TestPatchCRDLoosensNothing(t *testing.T) {
	for _, c := range []struct {
		schema string
		rule   v.Rule
		want   string
	}{
		{`{type: string, maxLength: 100}`, v.URL("https"), "spec.a: the CRD has maxLength: 100, which the rules would replace with 2048"},
		{`{type: integer, minimum: 1024}`, v.Port(), "minimum: 1024"},
		{`{type: integer, maximum: 9.5}`, v.Range(0, 10), "maximum: 9.5"},
		{`{type: string, pattern: "^8"}`, v.Port(), "pattern: ^8"},
		{`{type: string, enum: [a, b]}`, v.Enum("a", "c"), "enum: [a b]"},
		{`{type: string, enum: [c, a, b]}`, v.Enum("a", "c"), ""},
		{`{type: integer, minimum: 0, maximum: 65535}`, v.Port(), ""},
	} {
		_, err := v.MustDeclare(probeKind, v.Field("spec.a", c.rule)).PatchCRD(specWith("a: " + c.schema))
		if c.want == "" {
			require.NoError(t, err, c.schema)
		} else {
			require.ErrorContains(t, err, c.want)
		}
	}
}

func TestCustomCELIsInTheCRDOnlyIfAsked(t *testing.T) {
	for _, asked := range []bool{false, true} {
		rule := v.Custom("must be odd", func(n int) bool { return n%2 != 0 }, &v.CEL{Expression: "self % 2 != 0", InCRD: asked})
		patched, err := v.MustDeclare(probeKind, v.Field("spec.a", rule)).PatchCRD(specWith("a: {type: integer}"))
		require.NoError(t, err)
		require.Equal(t, asked, strings.Contains(string(patched), "self % 2"))
	}
}

func TestCELThatCouldFailIsLeftToThePolicy(t *testing.T) {
	choice := v.ExactlyOneOf("b", "c")
	for schema, rule := range map[string]v.Rule{
		`{type: object, x-kubernetes-preserve-unknown-fields: true}`: choice,
		`{type: string, format: duration}`:                           v.Duration(time.Hour),
		`{type: array, items: {type: string}}`:                       v.Each(v.Host()),
		`{type: array, items: {type: object, properties: {b: {type: string}, c: {type: string, format: date-time}}}}`: v.All(v.MaxItems(2), v.Each(choice)),
	} {
		patched, err := v.MustDeclare(probeKind, v.Field("spec.a", rule)).PatchCRD(specWith("a: " + schema))
		require.NoError(t, err)
		require.NotContains(t, string(patched), "x-kubernetes-validations", schema)
	}
}

func TestATimestampIsRefusedInWordsWhereCELCanSeeIt(t *testing.T) {
	rules := v.MustDeclare(probeKind, v.Field("spec.a", v.Timestamp()))
	for schema, want := range map[string]string{`{type: string}`: "message: must be an RFC 3339 time with a zone", `{type: string, format: date-time}`: "pattern: "} {
		patched, err := rules.PatchCRD(specWith("a: " + schema))
		require.NoError(t, err)
		require.Contains(t, string(patched), want)
		require.NotEqual(t, strings.Contains(string(patched), "pattern: "), strings.Contains(string(patched), "message: "))
	}
}

func TestAWrongCRDIsAnError(t *testing.T) {
	for want, crd := range map[string]string{
		"not an apiextensions":                "",
		"reading the CRD":                     "a: [",
		"several documents":                   probeCRD + "---\n" + probeCRD,
		"the CRD is for Other":                strings.Replace(probeCRD, "kind: Probe", "kind: Other", 1),
		"no schema for version v1":            strings.Replace(probeCRD, "name: v1", "name: v2", 1),
		"in the CRD the field is an integer":  strings.Replace(probeCRD, "target: {type: string}", "target: {type: integer}", 1),
		"status.phase: is declared, but the ": strings.Replace(probeCRD, "phase:", "state:", 1),
	} {
		_, err := probeRules.PatchCRD([]byte(crd))
		require.ErrorContains(t, err, want)
		_, err = probeRules.Page([]byte(crd))
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, probeRules.CheckCoverage([]byte(crd)), want)
		_, err = probeRules.Admission(&v.AdmissionOptions{CRD: []byte(crd)})
		require.ErrorContains(t, err, want)
	}
}

func FuzzCRD(f *testing.F) {
	f.Add([]byte("---\n" + probeCRD))
	f.Fuzz(func(t *testing.T, crd []byte) {
		_ = probeRules.CheckCoverage(crd) // it must not panic
		if patched, err := probeRules.PatchCRD(crd); err == nil {
			_, err = probeRules.Page(patched)
			require.NoError(t, err)
		}
	})
}

func TestARuleOnOneKeyOfAMap(t *testing.T) {
	crd := specWith("settings: {type: object, additionalProperties: {type: string}}")
	rules := v.MustDeclare(probeKind,
		v.Field("spec.settings", v.ExactlyOneOf("url", "secret")).FlowsTo("the scaler"),
		v.Field("spec.settings.url", v.Required(), v.URL("https")),
		v.Field(`spec.settings["example.com/proxy"]`, v.HostPort()),
	)
	errs := rules.Check(probe("a", object{"settings": object{"url": "x", "example.com/proxy": "y", "other": "z"}}))
	require.Equal(t, []string{"spec.settings.url Invalid", "spec.settings.example.com/proxy Invalid"}, brief(errs))
	_, err := rules.Admission(&v.AdmissionOptions{CRD: crd})
	require.NoError(t, err)

	patched, err := rules.PatchCRD(crd)
	require.NoError(t, err)
	require.YAMLEq(t, string(crd), string(patched), "the other keys share the schema")

	page, err := rules.Page(patched)
	require.NoError(t, err)
	require.Contains(t, string(page), "| `spec.settings[\"example.com/proxy\"]` | at most 260 characters; host:port | none | all | all | the scaler | enforced |")

	require.EqualError(t, rules.CheckCoverage(crd),
		"spec.settings{}: has no rule for the keys that are not declared; give it one, or say why not with PassThrough or Unchecked")
	covered, err := rules.With(v.Field("spec.settings{}", v.Unchecked("the scaler ignores other keys")))
	require.NoError(t, err)
	require.NoError(t, covered.CheckCoverage(crd))

	_, err = v.MustDeclare(probeKind, v.Field("spec.settings.port", v.Range(1, 9))).PatchCRD(crd)
	require.ErrorContains(t, err, "in the CRD the field is a string")
}
