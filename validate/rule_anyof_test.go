package validate_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

func TestAnyOf(t *testing.T) {
	requireVerdicts(t, v.AnyOf(v.Enum("auto"), v.IP(), v.Range(1, 9)), list{"auto", "::1", 5}, list{"", "5", 10, true})
	requireVerdicts(t, v.AnyOf(v.At("url", v.Required(), v.URL("https")), v.At("secret", v.Required())),
		list{object{"url": "https://a"}, object{"url": "x", "secret": "s"}}, list{object{}, object{"url": "x"}, "text"})

	errs := v.AnyOf(v.Enum("auto"), v.URL("https")).Check(root, "http://u:hunter2@a")
	require.ErrorContains(t, errs[0], "must be either (one of auto) or (a URL with the scheme https and no user info)")
	require.NotContains(t, fmt.Sprint(errs), "hunter2")
}

func TestBadAlternativesAreReported(t *testing.T) {
	for i, rule := range []v.Rule{{}, v.Required(), v.Each(v.IP()), v.Immutable(), v.Unchecked("why"), v.Length(2, 1)} {
		require.Equal(t, []string{"f InternalError"}, brief(v.AnyOf(v.IP(), rule).Check(root, "::1")), "rule %d", i)
	}
	require.Equal(t, []string{"f InternalError"}, brief(v.AnyOf(v.IP()).Check(root, "::1")))

	misspelt := v.MustDeclare(probeKind, v.Field("spec", v.AnyOf(v.At("target", v.Required()), v.At("prxy", v.Host()))))
	_, err := misspelt.PatchCRD([]byte(probeCRD))
	require.ErrorContains(t, err, "spec.prxy: is declared, but the CRD has no such field")
}
