package validate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

func TestDeclareReportsEveryFault(t *testing.T) {
	paths := []string{"", "spec..a", "spec.a[0]", "spec.a b", "status.phase", "metadata", "metadata.finalizers"}
	var fields []v.Declaration
	for _, path := range paths {
		fields = append(fields, v.Field(path, v.Bool()))
	}
	_, err := v.Declare(v.Kind{Kind: "Probe", Version: "v1"}, append(fields, v.Status("spec.b", "written", v.RiskLow), v.Status("status.c", "written", "grave"))...)
	for _, path := range append(paths, "spec.b", "status.c") {
		require.ErrorContains(t, err, `"`+path+`": `)
	}
	require.ErrorContains(t, err, "Kind.Plural")
	require.Panics(t, func() { v.MustDeclare(probeKind, fields...) })
}

func TestTypedObjects(t *testing.T) {
	rules := v.MustDeclare(v.Kind{Version: "v1", Kind: "Node", Plural: "nodes"},
		v.Field("metadata.labels", v.Labels("k8s.io/")),
		v.Field("spec.podCIDRs[]", v.CIDR()),
		v.Field("spec.providerID", v.Required()),
	)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: textMap{"k8s.io/a": "b"}},
		Spec:       corev1.NodeSpec{PodCIDRs: []string{"10.0.0.0/8", "10.0.0.1/8"}},
	}
	want := []string{"metadata.labels[k8s.io/a] Invalid", "spec.podCIDRs[1] Invalid", "spec.providerID Required"}
	require.Equal(t, want, brief(rules.Check(node)))
	require.Equal(t, want, brief(rules.CheckUpdate(node, (*corev1.Node)(nil))))
	require.Empty(t, rules.CheckUpdate(node, node.DeepCopy()))
	require.Equal(t, []string{"Node InternalError"}, brief(rules.Check((*corev1.Node)(nil))))
}

func TestAnotherKindIsAnError(t *testing.T) {
	secret := probe("a", nil)
	secret.SetKind("Secret")
	for _, obj := range []runtime.Object{secret, &unstructured.UnstructuredList{}, &corev1.NodeList{}} {
		require.Equal(t, []string{"Probe InternalError"}, brief(probeRules.Check(obj)), "%T", obj)
	}
}

func TestUpdates(t *testing.T) {
	rules := v.MustDeclare(probeKind,
		v.Field("spec.host", v.Host()),
		v.Field("spec.hours", v.Each(v.Length(1, 5), v.Hours())),
		v.Field("spec.labels", v.Labels("k8s.io/")),
		v.Field("spec.taints", v.Taints("k8s.io/")),
		v.Field("spec.ref.name", v.Required()),
		v.Field("spec.pools{}.host", v.Host()),
		v.Field("spec.ranges", v.SourceRanges(denycode.AnnotationReader{Prefix: "x.io"})),
	)
	taint := func(effect string) object { return object{"key": "k8s.io/a", "effect": effect} }
	for name, c := range map[string]struct {
		old, updated object
		want         []string
	}{
		"another field changes":          {object{"host": "127.1"}, object{"host": "127.1", "hours": list{"9"}}, nil},
		"a bad value changes":            {object{"host": "127.1"}, object{"host": "127.2"}, []string{"spec.host Invalid"}},
		"a wrong type stays":             {object{"host": 1, "hours": "9", "ref": 1}, object{"host": 1, "hours": "9", "ref": 1, "x": 1}, nil},
		"an old item moves":              {object{"hours": list{"24"}}, object{"hours": list{"9", "24", "25"}}, []string{"spec.hours[2] Invalid"}},
		"a long item stays":              {object{"hours": list{"1,2,3,4"}}, object{"hours": list{"1,2,3,4"}, "x": 1}, nil},
		"its list changes":               {object{"hours": list{"1,2,3,4"}}, object{"hours": list{"1,2,3,4", "5"}}, []string{"spec.hours[0] TooLong"}},
		"an old key is reused":           {object{"taints": list{taint("NoSchedule")}}, object{"taints": list{taint("NoSchedule"), taint("NoExecute")}}, []string{"spec.taints[1].key Invalid"}},
		"an old entry stays":             {object{"labels": object{"k8s.io/a": "b"}}, object{"labels": object{"k8s.io/a": "b", "c": "d"}}, nil},
		"an old entry changes":           {object{"labels": object{"k8s.io/a": "b"}}, object{"labels": object{"k8s.io/a": "c"}}, []string{"spec.labels[k8s.io/a] Invalid"}},
		"an entry's other field changes": {object{"pools": object{"a": object{"host": "127.1"}}}, object{"pools": object{"a": object{"host": "127.1", "size": 1}}}, nil},
		"an entry is renamed":            {object{"pools": object{"a": object{"host": "127.1"}}}, object{"pools": object{"b": object{"host": "127.1"}}}, []string{"spec.pools[b].host Invalid"}},
		"a field is still absent":        {object{"ref": object{}}, object{"ref": object{}, "x": 1}, nil},
		"its object changes":             {object{"ref": object{}}, object{"ref": object{"x": 1}}, []string{"spec.ref.name Required"}},
		"a field is removed":             {object{"ref": object{"name": "a"}}, object{"ref": object{}}, []string{"spec.ref.name Required"}},
		"another annotation changes": {object{"ranges": object{"x.io/denylist-source-range": "x"}},
			object{"ranges": object{"x.io/denylist-source-range": "x", "x.io/allowlist-source-range": "::1"}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			require.NotEmpty(t, rules.Check(probe("a", c.updated)))
			require.Equal(t, c.want, brief(rules.CheckUpdate(probe("a", c.updated), probe("a", c.old))))
		})
	}
}

func TestAFinalizerCanBeRemovedFromAnObjectWithoutASpec(t *testing.T) {
	rules := v.MustDeclare(probeKind, v.Field("spec", v.Required()), v.Field("metadata.labels", v.Required()), v.Field("metadata.annotations", v.MaxItems(5)))
	old := &unstructured.Unstructured{Object: object{"metadata": object{"finalizers": list{"a"}}}}
	updated := &unstructured.Unstructured{Object: object{"metadata": object{"annotations": object{"a": "b"}}}}
	require.Equal(t, []string{"spec Required", "metadata.labels Required"}, brief(rules.Check(updated)))
	require.Empty(t, rules.CheckUpdate(updated, old))
}

func TestANamespaceCannotUseTheBindingOfAnother(t *testing.T) {
	rules, err := probeRules.With(v.Field("spec.target", v.PerNamespace(map[string][]string{"a": {"db-a:1"}, "b": {"db-b:1"}})))
	require.NoError(t, err)
	spec := object{"target": "db-a:1"}
	require.Empty(t, rules.Check(probe("a", spec)))
	require.Equal(t, []string{"spec.target Forbidden"}, brief(rules.Check(probe("b", spec))))
}

func TestSettingsAreCopied(t *testing.T) {
	bindings := map[string][]string{"a": {"db:1"}}
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Scopes: map[string]allowlist.List{"a": allowlist.MustParse("db")}}
	rules, err := probeRules.With(v.Field("spec.target", v.PerNamespace(bindings), v.PermittedBy(policy)))
	require.NoError(t, err)
	bindings["a"][0] = "other"
	clear(policy.Scopes)

	spec := object{"target": "db:1"}
	require.Empty(t, rules.Check(probe("a", spec)))
	require.Equal(t, []string{"spec.target Forbidden", "spec.target Forbidden"}, brief(rules.Check(probe("b", spec))))
	require.Empty(t, probeRules.Check(probe("b", spec)), "With must leave its receiver alone")
}

// FuzzCheck has a path and an object of any form give errors, never a panic,
// and has an object that does not change pass.
func FuzzCheck(f *testing.F) {
	f.Add("spec.a[].b{}", `{"spec": {"a": [{"b": {"c": "d"}}, null, 1]}}`)
	f.Add("metadata.labels", `{"metadata": {"labels": [{"key": 1.5}]}}`)
	rule := v.All(v.Required(), v.Taints(), v.Annotations(), v.ExactlyOneOf("a", "b"), v.Port(), v.Cron(), v.URLPermittedBy(netutil.Policy{}))
	require.NotPanics(f, func() { v.MustDeclare(probeKind, v.Field("spec.a[]", rule)) })
	f.Fuzz(func(t *testing.T, path, data string) {
		rules, err := v.Declare(probeKind, v.Field(path, rule))
		var obj unstructured.Unstructured
		if err != nil || json.Unmarshal([]byte(data), &obj.Object) != nil {
			return
		}
		for _, err := range rules.Check(&obj) {
			require.False(t, strings.Contains(err.Error(), "\n"), err)
		}
		require.Empty(t, rules.CheckUpdate(&obj, &obj))
	})
}

func BenchmarkCheck(b *testing.B) {
	obj := probe("a", object{"target": "db.example.com:5432", "timeout": "30s"})
	for b.Loop() {
		if errs := probeRules.Check(obj); errs != nil {
			b.Fatal(errs)
		}
	}
}
