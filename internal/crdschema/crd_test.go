package crdschema

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

const sample = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Probe, plural: probes}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          mode: {type: string, enum: [a, b], maxLength: 3, format: ipv4, x-kubernetes-validations: [{rule: self == oldSelf}]}
          port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
          settings: {type: object, additionalProperties: {type: string}}
          values: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func sampleSchema(t *testing.T) Node {
	crd, err := Read([]byte(sample))
	require.NoError(t, err)
	return crd.Schema("v1")
}

func TestResolve(t *testing.T) {
	root := sampleSchema(t)
	key := fieldpath.Path{"settings", "url"}
	node, missing := root.Resolve(key)
	require.Equal(t, jsonvalue.String, node.Type())
	require.Nil(t, missing)
	require.Nil(t, root.Find(key), "one key has no node to patch")

	node, missing = root.Resolve(fieldpath.Path{"values", "a", "b"})
	require.Nil(t, node)
	require.Nil(t, missing)

	_, missing = root.Resolve(fieldpath.Path{"setings", "url"})
	require.Equal(t, fieldpath.Path{"setings"}, missing)
}

func TestConstraints(t *testing.T) {
	root := sampleSchema(t)
	require.Equal(t, []string{`enum: ["a","b"]`, "maxLength: 3", "format: ipv4", "CEL: self == oldSelf"}, root.Child("mode").Constraints())
	require.Empty(t, root.Child("port").Constraints())
}
