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

func TestImmutable(t *testing.T) {
	rules := v.MustDeclare(probeKind, v.Field("spec.sts.url", v.Immutable()))
	with := func(url any) object { return object{"sts": object{"url": url}} }
	update := func(old, updated object) []string {
		return brief(rules.CheckUpdate(probe("a", updated), probe("a", old)))
	}
	refused := []string{"spec.sts.url Forbidden"}

	require.Empty(t, rules.Check(probe("a", with("a"))))
	require.Empty(t, update(with("a"), object{"sts": object{"url": "a", "other": 1}}))
	require.Empty(t, update(with(""), object{}))
	require.Equal(t, refused, update(with("a"), with("b")))
	require.Equal(t, refused, update(with("a"), object{}))
	require.Equal(t, refused, update(object{}, with("a")))

	for _, d := range []v.Declaration{v.Field("spec.a[].b", v.Immutable()), v.Field("spec.a", v.Values(v.Immutable()))} {
		_, err := v.Declare(probeKind, d)
		require.ErrorContains(t, err, "make the whole list or map Immutable")
	}
}
