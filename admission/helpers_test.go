package admission_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
)

// What the policies decide is tested on a real API server, in test/interop/admission.

var listed = netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("hooks.example.com:443")}

// crdOf returns a CRD with a served version for each of specs, which are the properties of its spec.
func crdOf(kind string, specs ...string) string {
	crd := fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: %s, plural: %ss}
  versions:
`, kind, strings.ToLower(kind))
	for i, spec := range specs {
		crd += fmt.Sprintf("  - {name: v%d, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}\n", i+1, spec)
	}
	return crd
}

var (
	hookCRD = crdOf("Hook", `url: {type: string}, type: {type: string, enum: [slack, pubsub]}, retries: {type: integer},
      proxySecretRef: {type: object, properties: {name: {type: string}}}`)
	scalerCRD = crdOf("Scaler", `triggers: {type: array, items: {type: object, properties: {
      type: {type: string}, metadata: {type: object, additionalProperties: {type: string}}}}}`)
)

// generate guards the entries of a fields file, or by default the draft.
func generate(t *testing.T, crdFile string, entries ...string) (*admission.Result, error) {
	t.Helper()
	var opts admission.Options
	if len(entries) > 0 {
		var err error
		if opts.Fields, err = admission.ParseFields([]byte("fields:\n- " + strings.Join(entries, "\n- "))); err != nil {
			return nil, err
		}
	}
	return admission.Generate(readCRDs(t, crdFile), listed, &opts)
}

func fieldsOf(t *testing.T, entries ...string) []admission.Field {
	t.Helper()
	fields, err := admission.ParseFields([]byte("fields:\n- " + strings.Join(entries, "\n- ")))
	require.NoError(t, err)
	return fields
}

func readCRDs(t testing.TB, file string) []admission.CRD {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader(file))
	require.NoError(t, err)
	crds, err := admission.ReadCRDs(objects)
	require.NoError(t, err)
	return crds
}
