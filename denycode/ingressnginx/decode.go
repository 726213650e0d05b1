package ingressnginx

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/manifest"
)

// DecodeIngress reads the parts of an Ingress that [Controller.Inspect] needs. It is
// more lenient than the API server: an annotation may be an unquoted number, and a
// field of spec that has the wrong type is left out.
func DecodeIngress(object manifest.Object) (networkingv1.Ingress, error) {
	annotations, err := object.Strings("metadata.annotations")
	if err != nil {
		return networkingv1.Ingress{}, err
	}
	var body struct {
		Spec struct {
			networkingv1.IngressSpec
			Backend *networkingv1.IngressBackend `json:"backend"` // defaultBackend in v1beta1
		} `json:"spec"`
	}
	_ = object.Decode(&body) // Strings has reported every error but a wrong type

	ingress := networkingv1.Ingress{Spec: body.Spec.IngressSpec}
	ingress.Namespace, ingress.Name, ingress.Annotations = object.Namespace, object.Name, annotations
	if ingress.Spec.DefaultBackend == nil {
		ingress.Spec.DefaultBackend = body.Spec.Backend
	}
	return ingress, nil
}
