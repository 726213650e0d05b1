package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/wsdial"
)

// credentials reads the resource's Secret, if it names one. Every problem with the
// Secret is wsdial.ErrCredentials, so that a tenant cannot tell which Secrets exist.
// Any other error means that the API server is down or busy.
func (r *Reconciler) credentials(ctx context.Context, cfg *v1alpha1.NTNCellConfig, dest destination) (wsdial.Credentials, error) {
	spec := cfg.Spec.Provider.RemoteControl.TLS
	switch {
	case spec == nil:
		return wsdial.Credentials{}, nil
	case spec.SecretName == "":
		return wsdial.Credentials{TLS: &tls.Config{ServerName: dest.serverName, MinVersion: tls.VersionTLS12}}, nil
	}
	use := credential.Use{Hosts: []string{dest.name.String()}, Port: dest.target.Port, ServerName: dest.serverName, Mutual: spec.Mode == v1alpha1.ModeMTLS}
	use.Unlisted = !dest.listed && r.pushEgress.Policy().Posture.Unlisted != 0
	for _, d := range dest.clusterIPs {
		use.Hosts = append(use.Hosts, d.Addr.Addr().String())
	}

	key := client.ObjectKey{Namespace: cfg.Namespace, Name: spec.SecretName}
	var secret corev1.Secret
	var creds wsdial.Credentials
	err := r.apiCalls.do(ctx, func(ctx context.Context) error { return r.secrets.Get(ctx, key, &secret) })
	if err != nil && !aboutTheObject(err) {
		return creds, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	if err == nil {
		creds, err = credential.FromSecret(&secret, use)
	}
	if err != nil {
		return creds, fmt.Errorf("%w: Secret %s: %w", wsdial.ErrCredentials, key, err)
	}
	return creds, nil
}

// aboutTheObject reports whether the error of a read may depend on the object that
// was asked for. The status 500 may: it is how the API server reports a Secret
// that it cannot decrypt, so a faster retry would reveal that the Secret exists.
func aboutTheObject(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsServerTimeout(err) {
		return false
	}
	code := status.Status().Code
	return code == http.StatusNotFound || code == http.StatusForbidden || code == http.StatusInternalServerError
}
