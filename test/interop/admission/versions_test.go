package admission

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/validate"
)

// twoVersions returns a CRD whose v1 has the field spec.target, and whose v2,
// which is stored, has it under v2Name. The rules are declared for v1.
func twoVersions(t *testing.T, kind validate.Kind, v2Name string) (*apiextensionsv1.CustomResourceDefinition, *validate.Resource) {
	c := ruleCase{name: "target", rule: validate.HostPort(), schema: text}
	crd := decodeCRD(t, bareCRD(kind, c))
	v2 := decodeCRD(t, bareCRD(kind, ruleCase{name: v2Name, schema: text})).Spec.Versions[0]
	v2.Name, crd.Spec.Versions[0].Storage = "v2", false
	crd.Spec.Versions = append(crd.Spec.Versions, v2)
	return crd, declare(t, kind, c)
}

func (s *server) removeV1(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition) {
	original := crd.DeepCopy()
	crd.Spec.Versions = crd.Spec.Versions[1:]
	require.NoError(t, s.Patch(t.Context(), crd, client.MergeFrom(original)))
}

// installWithPolicy installs a CRD and the policy of its rules.
func (s *server) installWithPolicy(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition, rules *validate.Resource) {
	data, err := json.Marshal(crd)
	require.NoError(t, err)
	a, err := rules.Admission(&validate.AdmissionOptions{CRD: data})
	require.NoError(t, err)
	s.installPolicy(t, a)
	require.NoError(t, s.Create(t.Context(), crd))
}

func versionsOf(name string) (v1, v2 validate.Kind) {
	v1, v2 = kindNamed(name), kindNamed(name)
	v2.Version = "v2"
	return v1, v2
}

func (s *server) testVersionRemoved(t *testing.T) {
	v1, v2 := versionsOf("Upgraded")
	crd, rules := twoVersions(t, v1, "target")
	s.installWithPolicy(t, crd, rules)
	s.awaitRefusal(t, object(v1, "default", "target", "a b"), "must be host:port")

	s.removeV1(t, crd)
	eventually(t, "v1 is gone", func() bool { return s.dryRun(t, object(v1, "default", "target", "a:1")) != nil })
	s.awaitRefusal(t, object(v2, "default", "target", "a b"), "must be host:port")
	require.NoError(t, s.dryRun(t, object(v2, "default", "target", "a:1")))
}

func (s *server) testConvertedVersions(t *testing.T) {
	v1, v2 := versionsOf("Converted")
	crd, rules := twoVersions(t, v1, "endpoint")
	crd.Spec.Conversion = startConversionWebhook(t)
	s.installWithPolicy(t, crd, rules)

	s.awaitRefusal(t, object(v2, "default", "endpoint", "a b"), "must be host:port")
	stored := object(v2, "default", "endpoint", "a:1")
	stored.SetFinalizers([]string{"example.com/cleanup"})
	require.NoError(t, s.Create(t.Context(), stored))

	s.removeV1(t, crd)
	invalid := object(v2, "default", "endpoint", "a b")
	invalid.SetName("other")
	eventually(t, "the version guard refuses", func() bool {
		err := s.dryRun(t, invalid)
		return err != nil && strings.Contains(err.Error(), "was written for version v1")
	})
	stored.SetFinalizers(nil)
	require.NoError(t, s.Update(t.Context(), stored))
	stored.Object["spec"] = invalid.Object["spec"]
	require.ErrorContains(t, s.Update(t.Context(), stored), "was written for version v1")
}

// startConversionWebhook serves the conversion between spec.target of v1 and spec.endpoint of v2.
func startConversionWebhook(t *testing.T) *apiextensionsv1.CustomResourceConversion {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		if !assert.NoError(t, json.NewDecoder(r.Body).Decode(&review)) {
			return
		}
		from, to := "target", "endpoint"
		if strings.HasSuffix(review.Request.DesiredAPIVersion, "/v1") {
			from, to = to, from
		}
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, raw := range review.Request.Objects {
			var obj unstructured.Unstructured
			assert.NoError(t, obj.UnmarshalJSON(raw.Raw))
			obj.SetAPIVersion(review.Request.DesiredAPIVersion)
			if value, found, _ := unstructured.NestedString(obj.Object, "spec", from); found {
				obj.Object["spec"] = map[string]any{to: value}
			}
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: &obj})
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}))
	t.Cleanup(webhook.Close)
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				URL:      &webhook.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}),
			},
		},
	}
}
