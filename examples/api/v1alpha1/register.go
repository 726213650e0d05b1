package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of NTNCellConfig.
var GroupVersion = schema.GroupVersion{Group: "ntn.example.com", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &NTNCellConfig{}, &NTNCellConfigList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
