package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/credential"
	"github.com/dialfence/dialfence/wsdial"
)

// credentials reads the resource's Secret, if it names one. Every error is
// wsdial.ErrCredentials, so a tenant cannot tell which Secrets exist, except that
// of an API server that gave no answer, which says nothing about the Secret.
func (r *Reconciler) credentials(ctx context.Context, cfg *v1alpha1.NTNCellConfig, dest destination) (wsdial.Credentials, error) {
	spec := cfg.Spec.Provider.RemoteControl.TLS
	switch {
	case spec == nil:
		return wsdial.Credentials{}, nil
	case spec.SecretName == "":
		return wsdial.Credentials{TLS: &tls.Config{ServerName: dest.serverName, MinVersion: tls.VersionTLS12}}, nil
	}
	use := credential.Use{Hosts: []string{dest.name.String()}, Port: dest.target.Port, ServerName: dest.serverName, Mutual: spec.Mode == v1alpha1.ModeMTLS}
	for _, d := range dest.clusterIPs {
		use.Hosts = append(use.Hosts, d.Addr.Addr().String())
	}

	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	key := client.ObjectKey{Namespace: cfg.Namespace, Name: spec.SecretName}
	var secret corev1.Secret
	var creds wsdial.Credentials
	err := r.secrets.Get(ctx, key, &secret)
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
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
