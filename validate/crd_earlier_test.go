package validate_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

func TestACRDFromTheFirstReleaseStillMatches(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec").FlowsTo("a log"),
		v.Field("spec.block", v.CIDR()),
		v.Field("spec.start", v.Timestamp()),
		v.Field("spec.routes", v.MaxItems(4), v.Each(v.At("to", v.CIDR()), v.At("until", v.Timestamp()))),
		v.Field("spec.notes", v.MaxItems(4), v.Keys(v.Timestamp()), v.Values(v.Length(0, 80))),
	)
	crd, err := os.ReadFile("testdata/first-release-crd.yaml")
	require.NoError(t, err)
	require.NoError(t, rules.CheckCoverage(crd))

	page, err := rules.Page(crd)
	require.NoError(t, err)
	require.Equal(t, 4, strings.Count(string(page), "| all | all | all |"), "%s", page)

	patched, err := rules.PatchCRD(crd)
	require.NoError(t, err)
	require.Equal(t, strings.Count(string(crd), "rule:"), strings.Count(string(patched), "rule:"))
	require.NotRegexp(t, `==\s+cidr\(`, string(patched), "Kubernetes 1.31 refuses that comparison")

	withoutCIDR := v.MustDeclare(probeKind, v.Field("spec.block", v.Length(0, 49)))
	require.ErrorContains(t, withoutCIDR.CheckCoverage(crd), "spec.block: the CRD has the rule")
}
