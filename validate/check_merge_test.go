package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

func TestRulesThatNothingCanPassAreAWarning(t *testing.T) {
	for i, pair := range [][2]v.Rule{
		{v.URL("https"), v.PermittedBy(netutil.Policy{})},
		{v.Host(), v.PermittedBy(netutil.Policy{})},
		{v.HostPort(), v.URLPermittedBy(netutil.Policy{})},
		{v.URL("https"), v.URL("oci")},
		{v.URL("https"), v.Destination(v.Form{Host: true})},
		{v.Length(0, 3), v.Length(5, 9)},
		{v.Port(), v.Range(-5, 0)},
		{v.Enum("a"), v.Enum("b")},
		{v.Required(), v.Forbidden()},
	} {
		rules, err := v.Declare(probeKind, v.Field("spec.a", pair[0]), v.Field("spec.a", pair[1]))
		require.NoError(t, err, "pair %d", i)
		require.Len(t, rules.Warnings(), 1, "pair %d", i)
		require.Contains(t, rules.Warnings()[0], "spec.a: no value can pass both", "pair %d", i)

		rules = v.MustDeclare(probeKind, v.Field("spec.a", pair[0]).When("spec.b", "x"), v.Field("spec.a", pair[1]).Unless("spec.b", "x"))
		require.Empty(t, rules.Warnings(), "pair %d", i)
	}
	require.Empty(t, v.MustDeclare(probeKind, v.Field("spec.a", v.URL("oci"), v.URLPermittedBy(netutil.Policy{}))).Warnings())
}
