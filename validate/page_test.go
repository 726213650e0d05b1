package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

func TestPage(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec", v.Required()).FlowsTo("a | b\n<c>"),
		v.Field("spec.target", v.PermittedBy(netutil.Policy{})).FlowsTo("the Dialer"),
		v.Field("spec.timeout", v.Custom("must be short", func(string) bool { return true }, nil)),
	)
	page, err := rules.Page([]byte(probeCRD))
	require.NoError(t, err)
	for _, line := range []string{
		"| `spec` | required | none | all | all | a \\| b &lt;c> | enforced |",
		"| `spec.target` | at most 260 characters; host:port; permitted by the network policy | all but: permitted by the network policy | " +
			"all; looser: admission cannot resolve a name, so only the Dialer judges its addresses | all | the Dialer | admission is looser |",
		"| `spec.timeout` | must be short; default \"5s\" | none | none | all | a \\| b &lt;c> | runtime only |",
		"| `spec.proxy` |  | none | none | none | a \\| b &lt;c> | undeclared |",
		"| `status.phase` |  | undeclared |",
		"| undeclared | 1 | In the CRD, with no rule and no reason. |",
		"| all | 4 |  |",
	} {
		require.Contains(t, string(page), "\n"+line+"\n")
	}

	page, err = probeRules.Page(nil)
	require.NoError(t, err)
	require.Contains(t, string(page), "| `status.phase` | written, never read | low |")
	require.Contains(t, string(page), "host:port | none | all | all | the Dialer | enforced |")
}

func TestThePageClaimsNoPolicyThatCannotExist(t *testing.T) {
	_, err := v.MustDeclare(probeKind, v.Field("spec.hosts", v.Each(v.Host()))).Page(nil)
	require.ErrorContains(t, err, "give spec.hosts a MaxItems")

	page, err := v.MustDeclare(probeKind, v.Field("spec.a", v.Custom("must be set", func(bool) bool { return true }, nil))).Page(nil)
	require.NoError(t, err)
	require.Contains(t, string(page), "| runtime only | 1 |")
}
