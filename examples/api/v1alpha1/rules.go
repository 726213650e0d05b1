package v1alpha1

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks how the spec's fields fit together.
func (c *NTNCellConfig) Validate() (errs field.ErrorList) {
	remote, ntn := &c.Spec.Provider.RemoteControl, &c.Spec.NTN
	path := field.NewPath("spec")
	if (remote.Endpoint == "") == (remote.ServiceRef == nil) {
		errs = append(errs, field.Required(path.Child("provider", "remoteControl"), "set exactly one of endpoint and serviceRef"))
	}
	if t := remote.TLS; t != nil && t.Mode != ModeTLS && (t.Mode != ModeMTLS || t.SecretName == "") {
		errs = append(errs, field.Required(path.Child("provider", "remoteControl", "tls"), "set mode to tls, or to mtls with a secretName"))
	}
	if _, err := ntn.EpochTime(); err != nil && (ntn.Epoch != "" || !ntn.Stationary()) {
		errs = append(errs, field.Required(path.Child("ntn", "epoch"), "a moving satellite needs an RFC 3339 time"))
	}
	return errs
}
