package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

// What the policies decide is tested against Kubernetes, in test/interop/admission.

func TestAdmissionRefusesWhatCouldNotWork(t *testing.T) {
	var names []string
	for i := range 5000 {
		names = append(names, fmt.Sprintf("a-rather-long-host-%d.example.com", i))
	}
	many := make([]v.Declaration, 12)
	for i := range many {
		many[i] = v.Field(fmt.Sprint("spec.urls", i), v.MaxItems(20), v.Each(v.URL("https")))
	}
	one := func(rules ...v.Rule) []v.Declaration { return []v.Declaration{v.Field("spec.a", rules...)} }
	for _, c := range []struct {
		want   string
		fields []v.Declaration
	}{
		{"give spec.a a MaxItems", one(v.Each(v.Host()))},
		{"give spec.a a MaxItems", one(v.Unique())},
		{"give spec.a a Length", one(v.NotReserved("a", "b"))},
		{"lower the MaxItems of spec.a", one(v.MaxItems(1<<30), v.Labels())},
		{"lower the MaxItems of spec.a", one(v.MaxItems(1<<31-1), v.Unique())},
		{"lower the Length of spec.a", one(v.Length(1, 1<<20), v.URL("https"))},
		{"the rules together", many},
		{"too large for CEL", one(v.Enum(names...))},
		{"too large for CEL", one(v.PerNamespace(map[string][]string{"a": names}))},
		{"too large for CEL", one(v.PermittedBy(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(strings.Join(names, " "))}))},
		{"no rule can be checked", one(v.Custom("must be odd", func(n int) bool { return n%2 == 1 }, nil))},
	} {
		_, err := v.MustDeclare(probeKind, c.fields...).Admission(nil)
		require.ErrorContains(t, err, c.want)
	}

	for want, opts := range map[string]v.AdmissionOptions{
		"both Deny and Warn":      {Actions: []admissionv1.ValidationAction{admissionv1.Warn, admissionv1.Deny}},
		"not Deny, Warn or Audit": {Actions: []admissionv1.ValidationAction{"deny"}},
		"not a Kubernetes object": {Name: "My Policy"},
		"the namespace selector":  {NamespaceSelector: &metav1.LabelSelector{MatchLabels: textMap{"a b": ""}}},
	} {
		_, err := probeRules.Admission(&opts)
		require.ErrorContains(t, err, want)
	}
}

func TestCostLimitsCanBeIgnored(t *testing.T) {
	rules := v.MustDeclare(probeKind, v.Field("spec.urls[]", v.URL("https")))
	_, err := rules.Admission(nil)
	require.ErrorIs(t, err, v.ErrCostLimit)
	a, err := rules.Admission(&v.AdmissionOptions{IgnoreCostLimits: true})
	require.NoError(t, err)
	require.Len(t, a.Policy.Spec.Validations, 2)
}

func TestYAMLReadsBackAsTheObjects(t *testing.T) {
	rules, err := probeRules.With(v.Field("spec.mode", v.Enum("it's\n---\n", "é")), v.Field("spec.n", v.Custom("must be 1", func(n int) bool { return n == 1 },
		&v.CEL{Expression: "self == 1 // it's one"})))
	require.NoError(t, err)
	want, err := rules.Admission(&v.AdmissionOptions{Name: "no", NamespaceSelector: &metav1.LabelSelector{MatchLabels: textMap{"y": "1"}}})
	require.NoError(t, err)
	manifest, err := want.YAML()
	require.NoError(t, err)

	documents := strings.Split(string(manifest), "\n---\n")
	require.Len(t, documents, 4)
	got := v.Admission{VersionGuard: &v.Admission{}}
	for i, obj := range []any{&got.Policy, &got.Binding, &got.VersionGuard.Policy, &got.VersionGuard.Binding} {
		require.NoError(t, yaml.UnmarshalStrict([]byte(documents[i]), obj))
	}
	require.Equal(t, want, got)
}

func BenchmarkAdmissionOf2500Addresses(b *testing.B) {
	var entries []string
	for i := range 2500 {
		entries = append(entries, fmt.Sprintf("10.%d.%d.1:8001", i/64, i%64*4))
	}
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(strings.Join(entries, " "))}
	for b.Loop() {
		_, err := v.MustDeclare(probeKind, v.Field("spec.target", v.PermittedBy(policy))).Admission(nil)
		require.NoError(b, err)
	}
}
