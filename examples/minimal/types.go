// +groupName=minimal.example.com
// +versionName=v1alpha1
// +kubebuilder:object:generate=true

package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate controller-gen object crd paths=. output:crd:dir=config

// A Probe asks the operator to fetch a URL every minute.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name="Reachable",type=string,JSONPath=`.status.conditions[0].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[0].reason`
type Probe struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ProbeSpec   `json:"spec"`
	Status ProbeStatus `json:"status,omitempty"`
}

// ProbeSpec is written by a tenant.
type ProbeSpec struct {
	// URL is the http or https URL to fetch.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// Proxy is the URL of a proxy to fetch it through.
	// +optional
	Proxy string `json:"proxy,omitempty"`
}

// ProbeStatus is read by the tenant.
type ProbeStatus struct {
	// Conditions has one condition, Reachable.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ProbeList is a list of Probes.
//
// +kubebuilder:object:root=true
type ProbeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Probe `json:"items"`
}

func newScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "minimal.example.com", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &Probe{}, &ProbeList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
