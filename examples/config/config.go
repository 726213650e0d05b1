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

// The opt-in components, for the policy flags in manager/deployment.yaml.

//go:generate sh -c "go run ../ntn-controller network-policy --remote-control-allowed-endpoint-hosts=gnb.ran.svc:8001,gnb.ran.svc:8443 --fetch-unlisted-ports=443 --offline --api-server=192.0.2.1:6443 --service-cidr=10.96.0.0/12 --backend=gnb.ran.svc:8001=ran/app=gnb --backend=gnb.ran.svc:8443=ran/app=gnb >components/network-policy/network-policy.yaml"
//go:generate sh -c "go run ../ntn-controller admission-policy --remote-control-allowed-endpoint-hosts=gnb.ran.svc:8001,gnb.ran.svc:8443 --fetch-unlisted-ports=443 >components/admission-policy/admission-policy.yaml"
