// Package config holds the controller's manifests. Programs get the CRD from here.
package config

import (
	_ "embed" // for go:embed

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed crd/ntn.example.com_ntncellconfigs.yaml
var crdText string

// CRDText returns the generated CustomResourceDefinition of NTNCellConfig, in YAML.
func CRDText() []byte { return []byte(crdText) }

// CRD returns the generated CustomResourceDefinition of NTNCellConfig.
func CRD() (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, yaml.UnmarshalStrict(CRDText(), crd)
}

// CRDWithoutEndpointRules returns a CRD that accepts any endpoint, as an older one might
// have. It lets the demo and the tests show what the controller itself does with a
// malformed endpoint.
func CRDWithoutEndpointRules() (*apiextensionsv1.CustomResourceDefinition, error) {
	crd, err := CRD()
	if err != nil {
		return nil, err
	}
	remoteControl := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["provider"].Properties["remoteControl"]
	remoteControl.Properties["endpoint"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	return crd, nil
}
