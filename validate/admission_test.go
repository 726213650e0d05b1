package validate_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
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
		opts.CRD = []byte(probeCRD)
		_, err := probeRules.Admission(&opts)
		require.ErrorContains(t, err, want)
	}
}

func TestCostLimitsCanBeIgnored(t *testing.T) {
	rules := v.MustDeclare(probeKind, v.Field("spec.urls[]", v.URL("https")))
	_, err := rules.Admission(nil)
	require.ErrorIs(t, err, v.ErrCostLimit)
	a, err := rules.Admission(&v.AdmissionOptions{CRD: specWith("urls: {type: array, items: {type: string}}"), IgnoreCostLimits: true})
	require.NoError(t, err)
	require.Len(t, a.Policy.Spec.Validations, 2)
}

func TestYAMLReadsBackAsTheObjects(t *testing.T) {
	rules, err := probeRules.With(v.Field("spec.mode", v.Enum("it's\n---\n", "é")), v.Field("spec.n", v.Custom("must be 1", func(n int) bool { return n == 1 },
		&v.CEL{Expression: "self == 1 // it's one"})))
	require.NoError(t, err)
	crd := strings.ReplaceAll(convertedCRD, "proxy:", "mode: {type: string}\n              'n': {type: integer}\n              proxy:")
	want, err := rules.Admission(&v.AdmissionOptions{CRD: []byte(crd), Name: "no", NamespaceSelector: &metav1.LabelSelector{MatchLabels: textMap{"y": "1"}}})
	require.NoError(t, err)
	manifest, err := want.YAML()
	require.NoError(t, err)

	documents := strings.Split(string(manifest), "\n---\n")
	require.Len(t, documents, 4)
	for i, obj := range want.Objects {
		got := reflect.New(reflect.TypeOf(obj).Elem()).Interface()
		require.NoError(t, yaml.UnmarshalStrict([]byte(documents[i]), got))
		require.Equal(t, obj, got)
	}
}

func TestACustomKindNeedsItsCRD(t *testing.T) {
	for _, group := range []string{"example.com", "gateway.networking.k8s.io", "example"} {
		kind := probeKind
		kind.Group = group
		_, err := v.MustDeclare(kind, v.Field("spec.trget", v.HostPort())).Admission(nil)
		require.ErrorContains(t, err, "set AdmissionOptions.CRD", group)
	}
}

func TestAKeyInAnotherCaseIsRefused(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec.config.hosts", v.HostPort()).Unless("spec.config.type", "local"),
		v.Field("metadata.labels.app", v.DNSLabel()))
	for _, key := range []string{"HOSTS", "ho\u017fts", "Type"} {
		errs := rules.Check(probe("a", object{"config": object{key: "x"}}))
		require.Equal(t, []string{"spec.config Forbidden"}, brief(errs), key)
	}
	obj := probe("a", object{"config": object{"hosts": "a:1", "Other": "x"}})
	obj.SetLabels(textMap{"App": "-"})
	require.Empty(t, rules.Check(obj))
}

func BenchmarkAdmissionOf2500Addresses(b *testing.B) {
	var entries []string
	for i := range 2500 {
		entries = append(entries, fmt.Sprintf("10.%d.%d.1:8001", i/64, i%64*4))
	}
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(strings.Join(entries, " "))}
	for b.Loop() {
		_, err := v.MustDeclare(probeKind, v.Field("spec.target", v.PermittedBy(policy))).Admission(&v.AdmissionOptions{CRD: []byte(probeCRD)})
		require.NoError(b, err)
	}
}

func matchedVersions(policy runtime.Object) []string {
	return policy.(*admissionv1.ValidatingAdmissionPolicy).Spec.MatchConstraints.ResourceRules[0].APIVersions
}

// convertedCRD has a webhook, and a v2 that lacks the fields of v1.
const convertedCRD = probeCRD + `  - {name: v2, schema: {openAPIV3Schema: {type: object}}}
  conversion: {strategy: Webhook}
`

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
		require.Equal(t, []string{"*"}, matchedVersions(a.Policy), rest)
		require.Equal(t, []runtime.Object{a.Policy, a.Binding}, a.Objects, rest)
	}

	for _, crd := range [][]byte{[]byte(probeCRD + renamed + webhook), []byte(probeCRD + added + webhook)} {
		a, err := probeRules.Admission(&v.AdmissionOptions{CRD: crd})
		require.NoError(t, err)
		require.Equal(t, []string{"v1"}, matchedVersions(a.Objects[0]), "%s", crd)
		require.Equal(t, []string{"*"}, matchedVersions(a.Objects[2]))
		require.Nil(t, a.Policy, "one pair of the two would fail open")
		require.Nil(t, a.Binding)
		manifest, err := a.YAML()
		require.NoError(t, err)
		require.Equal(t, 2, strings.Count(string(manifest), "name: probes.example.com.version-guard\n"))
	}
}

func TestTheLongestNameLeavesRoomForTheVersionGuard(t *testing.T) {
	a, err := probeRules.Admission(&v.AdmissionOptions{CRD: []byte(convertedCRD), Name: strings.Repeat("a", 238) + "." + strings.Repeat("b", 14)})
	require.NoError(t, err)
	require.Empty(t, validation.IsDNS1123Subdomain(a.Objects[2].(metav1.Object).GetName()))
}

func TestOnlyAnUnstableBuiltInKindHasAVersionGuard(t *testing.T) {
	for kind, hasGuard := range map[v.Kind]bool{
		{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler", Plural: "horizontalpodautoscalers"}: false,
		{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress", Plural: "ingresses"}:                          false,
		{Group: "networking.k8s.io", Version: "v1beta1", Kind: "ServiceCIDR", Plural: "servicecidrs"}:              true,
	} {
		a, err := v.MustDeclare(kind, v.Field("metadata.name", v.Length(1, 20))).Admission(nil)
		require.NoError(t, err)
		require.Equal(t, []string{kind.Version}, matchedVersions(a.Objects[0]))
		require.Equal(t, hasGuard, len(a.Objects) == 4, kind.Kind)
	}
}
