// Package v1alpha1 holds the NTNCellConfig resource and the rules for its fields.
//
// +kubebuilder:object:generate=true
// +groupName=ntn.example.com
package v1alpha1

//go:generate controller-gen object crd paths=. output:crd:dir=../../config/crd
//go:generate go run ../internal/generate ../../config/crd/ntn.example.com_ntncellconfigs.yaml ../../attack-surface.md
