package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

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
