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
	patched, err := rules.PatchCRD([]byte(probeCRD))
	require.NoError(t, err)
	page, err := rules.Page(patched)
	require.NoError(t, err)
	for _, line := range []string{
		"| `spec` | required | none | all | all | a \\| b &lt;c> | enforced |",
		"| `spec.target` | at most 260 characters; host:port; permitted by the network policy | all but: permitted by the network policy | " +
			"all; looser: admission does not resolve names, so only the Dialer checks the IP addresses that a name resolves to | all | the Dialer | admission is looser |",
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

func TestThePageDescribesTheCRDThatItIsGiven(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec.target", v.Required(), v.HostPort()),
		v.Field("spec.url", v.Length(0, 100), v.Pattern("[a-z:/]+", "plain")),
		v.Field("spec.mode", v.Enum("a", "b")),
		v.Field("spec.tags", v.MaxItems(5), v.Each(v.Length(0, 9))),
	)
	page, err := rules.Page(crdWith(`spec: {type: object, required: [kind], properties: {
          target: {type: string}, url: {type: string, maxLength: 50, pattern: "^(http|ssh):"}, mode: {type: string, enum: [a, b, c]},
          kind: {type: string, enum: [slack]}, tags: {type: array, maxItems: 5, items: {type: string, x-kubernetes-validations: [{rule: self != 'x'}]}}}}`))
	require.NoError(t, err)
	for _, cells := range []string{
		"| `spec.target` | required; at most 260 characters; host:port | none | all |",
		"| `spec.url` | at most 100 characters; plain | all but: plain; also its own: `maxLength: 50`, `pattern: ^(http\\|ssh):` | all |",
		"| `spec.mode` | one of a, b | only its own: `enum: [\"a\",\"b\",\"c\"]` | all |",
		"| `spec.kind` |  | only its own: required, `enum: [\"slack\"]` | none |",
		"| all but: each item: at most 9 characters; also its own: each item: `CEL: self != 'x'` | all |",
	} {
		require.Contains(t, string(page), cells)
	}
}

func TestThePageClaimsNoPolicyThatCannotExist(t *testing.T) {
	_, err := v.MustDeclare(probeKind, v.Field("spec.hosts", v.Each(v.Host()))).Page(nil)
	require.ErrorContains(t, err, "give spec.hosts a MaxItems")

	page, err := v.MustDeclare(probeKind, v.Field("spec.a", v.Custom("must be set", func(bool) bool { return true }, nil))).Page(nil)
	require.NoError(t, err)
	require.Contains(t, string(page), "| runtime only | 1 |")
}
