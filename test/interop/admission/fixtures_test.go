package admission

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/validate"
)

func kindNamed(name string) validate.Kind {
	return validate.Kind{Group: "test.example.com", Version: "v1", Kind: name, Plural: strings.ToLower(name) + "s"}
}

func declare(t *testing.T, kind validate.Kind, cases ...ruleCase) *validate.Resource {
	t.Helper()
	var fields []validate.Declaration
	for _, c := range cases {
		fields = append(fields, validate.Field("spec."+c.name, c.rule))
		if c.inner != nil {
			fields = append(fields, c.inner("spec."+c.name)...)
		}
	}
	rules, err := validate.Declare(kind, fields...)
	require.NoError(t, err)
	return rules
}

// admissionOf returns the policy for the rules of cases.
func admissionOf(t *testing.T, kind validate.Kind, cases ...ruleCase) (validate.Admission, error) {
	t.Helper()
	return declare(t, kind, cases...).Admission(&validate.AdmissionOptions{CRD: bareCRD(kind, cases...)})
}

// bareCRD has a field for each case, and no rule.
func bareCRD(kind validate.Kind, cases ...ruleCase) []byte {
	var properties []string
	for _, c := range cases {
		properties = append(properties, c.name+": "+c.schema)
	}
	return fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.%s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[3]s}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}
`, kind.Plural, kind.Group, kind.Kind, strings.Join(properties, ", "))
}

func decodeCRD(t *testing.T, manifest []byte) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(t, yaml.UnmarshalStrict(manifest, &crd))
	return &crd
}

// object has value in the field of one case, and that case's name as a label.
func object(kind validate.Kind, namespace, field string, value any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": kind.Group + "/" + kind.Version,
		"kind":       kind.Kind,
		"metadata":   map[string]any{"name": "sample", "namespace": namespace, "labels": map[string]any{"rule": field}},
		"spec":       map[string]any{field: runtime.DeepCopyJSONValue(value)},
	}}
}

// requireAgreement compares the verdict of the runtime check with that of the policy.
func (c ruleCase) requireAgreement(t *testing.T, rules *validate.Resource, obj, old *unstructured.Unstructured, refusal error) (valid bool) {
	t.Helper()
	errs := rules.CheckUpdate(obj, old)
	value := obj.Object["spec"].(map[string]any)[c.name]
	input := show(value) + " in " + obj.GetNamespace()
	if old != nil {
		input += ", from " + show(old.Object["spec"])
	}
	if len(errs) == 0 {
		require.NoError(t, refusal, "admission refuses what the runtime accepts: %s", input)
	} else if c.looser == nil || !c.looser(value) {
		require.Error(t, refusal, "admission accepts %s, which the runtime refuses: %v", input, errs)
	}
	if refusal != nil {
		require.Contains(t, refusal.Error(), "spec."+c.name, "the message for %s does not name the field", input)
		require.NotContains(t, refusal.Error(), "resulted in error", "for %s", input)
	}
	return len(errs) == 0
}

// asInCRD returns c as it holds for the CRD alone: exact if the page says that
// the CRD has all of the rule, and looser otherwise.
func (c ruleCase) asInCRD(t *testing.T) ruleCase {
	t.Helper()
	kind := kindNamed("Sample")
	rules := declare(t, kind, c)
	patched, err := rules.PatchCRD(bareCRD(kind, c))
	require.NoError(t, err)
	page, err := rules.Page(patched)
	require.NoError(t, err)
	_, row, found := strings.Cut(string(page), "| `spec."+c.name+"` | ")
	require.True(t, found)
	if strings.Split(row, " | ")[1] != "all" || c.inner != nil {
		c.looser = func(any) bool { return true }
	}
	return c
}
