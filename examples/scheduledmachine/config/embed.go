// Package config holds the generated manifests of the ScheduledMachine resource.
package config

import _ "embed"

// CRD is the CustomResourceDefinition, with the rules patched in.
//
//go:embed crd.yaml
var CRD []byte

// Policy is the ValidatingAdmissionPolicy and its binding, with no cluster bound to any namespace.
//
//go:embed policy.yaml
var Policy []byte
