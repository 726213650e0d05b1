// Package config holds the controller's manifests. Programs get the CRD from here.
package config

import _ "embed" // for go:embed

// CRD is the generated CustomResourceDefinition of NTNCellConfig, in YAML.
//
//go:embed crd/ntn.example.com_ntncellconfigs.yaml
var CRD []byte
