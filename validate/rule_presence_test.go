package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

func TestForbidden(t *testing.T) {
	requireVerdicts(t, v.Forbidden(), list{nil, "", list{}}, list{"a", 0, false, object{}})

	rules := v.MustDeclare(probeKind, v.Field("spec.ref", v.Forbidden()))
	old := probe("a", object{"ref": object{"name": "a"}})
	require.Empty(t, rules.CheckUpdate(old, old))
	require.NotEmpty(t, rules.CheckUpdate(probe("a", object{"ref": object{"name": "b"}}), old))
	require.NoError(t, rules.CheckCoverage(specWith("ref: {type: object, properties: {name: {type: string}}}")))
}
