package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

func TestRulesThatNothingCanPassAreReported(t *testing.T) {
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
		_, err := v.Declare(probeKind, v.Field("spec.a", pair[0]), v.Field("spec.a", pair[1]))
		require.ErrorContains(t, err, `"spec.a": no value can pass both`, "pair %d", i)

		_, err = v.Declare(probeKind, v.Field("spec.a", pair[0]).When("spec.b", "x"), v.Field("spec.a", pair[1]).Unless("spec.b", "x"))
		require.NoError(t, err, "pair %d", i)
	}
}
