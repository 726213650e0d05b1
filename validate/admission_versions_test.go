package validate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v "github.com/dialfence/dialfence/validate"
)

func matchedVersions(a v.Admission) []string {
	return a.Policy.Spec.MatchConstraints.ResourceRules[0].APIVersions
}

func TestThePolicyMatchesEveryVersion(t *testing.T) {
	const webhook = "  conversion: {strategy: Webhook}\n"
	_, v1, _ := strings.Cut(probeCRD, "  versions:\n")
	same := strings.Replace(v1, "name: v1", "name: v2", 1)
	renamed := strings.Replace(same, "target:", "endpoint:", 1)

	for _, crd := range [][]byte{nil, []byte(probeCRD + same + webhook), []byte(probeCRD + renamed)} {
		a, err := probeRules.Admission(&v.AdmissionOptions{CRD: crd})
		require.NoError(t, err)
		require.Equal(t, []string{"*"}, matchedVersions(a))
		require.Nil(t, a.VersionGuard)
	}

	a, err := probeRules.Admission(&v.AdmissionOptions{CRD: []byte(probeCRD + renamed + webhook)})
	require.NoError(t, err)
	require.Equal(t, []string{"v1"}, matchedVersions(a))
	require.Equal(t, []string{"*"}, matchedVersions(*a.VersionGuard))
	manifest, err := a.YAML()
	require.NoError(t, err)
	require.Equal(t, 2, strings.Count(string(manifest), "name: probes.example.com.version-guard\n"))
}

func TestKubernetesConvertsABuiltInKind(t *testing.T) {
	kind := v.Kind{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler", Plural: "horizontalpodautoscalers"}
	a, err := v.MustDeclare(kind, v.Field("spec.metrics", v.MaxItems(2))).Admission(nil)
	require.NoError(t, err)
	require.Equal(t, []string{"v2"}, matchedVersions(a))
}
