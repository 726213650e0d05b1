package validate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	v "github.com/dialfence/dialfence/validate"
)

func matchedVersions(a v.Admission) []string {
	return a.Policy.Spec.MatchConstraints.ResourceRules[0].APIVersions
}

func TestWhichVersionsThePolicyMatches(t *testing.T) {
	const webhook = "  conversion: {strategy: Webhook}\n"
	_, v1, _ := strings.Cut(probeCRD, "  versions:\n")
	same := strings.Replace(v1, "name: v1", "name: v2", 1)
	renamed := strings.Replace(same, "target:", "endpoint:", 1)
	added := strings.Replace(same, "proxy:", "endpoint:", 1)
	otherStatus := strings.Replace(same, "phase:", "state:", 1)

	for _, rest := range []string{"", same + webhook, otherStatus + webhook, renamed} {
		a, err := probeRules.Admission(&v.AdmissionOptions{CRD: []byte(probeCRD + rest)})
		require.NoError(t, err)
		require.Equal(t, []string{"*"}, matchedVersions(a), rest)
		require.Nil(t, a.VersionGuard, rest)
	}

	for _, crd := range [][]byte{nil, []byte(probeCRD + renamed + webhook), []byte(probeCRD + added + webhook)} {
		a, err := probeRules.Admission(&v.AdmissionOptions{CRD: crd})
		require.NoError(t, err)
		require.Equal(t, []string{"v1"}, matchedVersions(a), "%s", crd)
		require.Equal(t, []string{"*"}, matchedVersions(*a.VersionGuard))
		manifest, err := a.YAML()
		require.NoError(t, err)
		require.Equal(t, 2, strings.Count(string(manifest), "name: probes.example.com.version-guard\n"))
	}
}

func TestTheLongestNameLeavesRoomForTheVersionGuard(t *testing.T) {
	a, err := probeRules.Admission(&v.AdmissionOptions{Name: strings.Repeat("a", 238) + "." + strings.Repeat("b", 14)})
	require.NoError(t, err)
	require.Empty(t, validation.IsDNS1123Subdomain(a.VersionGuard.Policy.Name))
}

func TestOnlyAnUnstableBuiltInKindHasAVersionGuard(t *testing.T) {
	for kind, hasGuard := range map[v.Kind]bool{
		{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler", Plural: "horizontalpodautoscalers"}: false,
		{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress", Plural: "ingresses"}:                          false,
		{Group: "networking.k8s.io", Version: "v1beta1", Kind: "ServiceCIDR", Plural: "servicecidrs"}:              true,
		{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "Gateway", Plural: "gateways"}:                   true,
	} {
		a, err := v.MustDeclare(kind, v.Field("metadata.name", v.Length(1, 20))).Admission(nil)
		require.NoError(t, err)
		require.Equal(t, []string{kind.Version}, matchedVersions(a))
		require.Equal(t, hasGuard, a.VersionGuard != nil, kind.Kind)
	}
}
