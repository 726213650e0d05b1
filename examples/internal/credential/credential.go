// Package credential turns a Secret into the credentials for one destination.
//
// The controller can read Secrets that the author of a resource cannot, and it
// sends them where that author says. So the Secret's owner has to opt in, and
// may say where the Secret can go. The errors name the cause, for the admin's
// log; a tenant must be shown the same text for all of them.
package credential

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/wsdial"
)

const (
	// OptInLabel must be "true" on a Secret for it to be used.
	OptInLabel = "ntn.example.com/remote-control-credential"
	// BindingAnnotation is an allowlist of the only destinations that get the Secret.
	// A Secret without it goes only to those that the admin has listed.
	BindingAnnotation = "ntn.example.com/allowed-endpoints"

	caKey    = "ca.crt"
	tokenKey = "token"
)

// A Use says where a credential is about to go.
type Use struct {
	// Hosts are the ways to write the destination that need no lookup: the
	// endpoint's host, or a Service's name and cluster IP.
	Hosts []string
	Port  uint16
	// ServerName is the name in the handshake, which may select another backend.
	ServerName string
	// Mutual asks for a client certificate.
	Mutual bool
	// Unlisted says that the tenant was free to choose the destination: the admin has not listed it.
	Unlisted bool
}

// FromSecret returns the credentials in secret, if its owner permits that use.
func FromSecret(secret *corev1.Secret, use Use) (wsdial.Credentials, error) {
	if err := checkUse(secret, use); err != nil {
		return wsdial.Credentials{}, err
	}
	config := &tls.Config{ServerName: use.ServerName, MinVersion: tls.VersionTLS12}
	value := func(key string) (string, bool) {
		data, ok := secret.Data[key]
		// A file saved on Windows may start with a byte-order mark. This decoder never fails.
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		return strings.TrimSpace(string(data)), ok
	}

	if ca, ok := value(caKey); ok {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return wsdial.Credentials{}, errors.New("ca.crt holds no PEM certificate")
		}
	}
	token, ok := value(tokenKey)
	switch {
	case !ok:
	case config.RootCAs == nil:
		return wsdial.Credentials{}, errors.New("a token needs ca.crt, or any host with a public certificate could collect it")
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return wsdial.Credentials{}, errors.New(`token must be one word of printable ASCII, without "Bearer"`)
	}
	if use.Mutual {
		cert, _ := value(corev1.TLSCertKey)
		key, _ := value(corev1.TLSPrivateKeyKey)
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			return wsdial.Credentials{}, fmt.Errorf("mode mtls needs tls.crt and tls.key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return wsdial.Credentials{TLS: config, Token: token}, nil
}

func checkUse(secret *corev1.Secret, use Use) error {
	_, forServiceAccount := secret.Annotations[corev1.ServiceAccountNameKey]
	if forServiceAccount || secret.Type == corev1.SecretTypeServiceAccountToken || secret.Type == corev1.SecretTypeBootstrapToken {
		return errors.New("service-account and bootstrap tokens are never sent to a gNB")
	}
	if secret.Labels[OptInLabel] != "true" {
		return fmt.Errorf(`its owner has not opted in with the label %s: "true"`, OptInLabel)
	}
	annotation, bound := secret.Annotations[BindingAnnotation]
	if !bound && use.Unlisted {
		return fmt.Errorf("the policy does not list the destination, so the annotation %s must", BindingAnnotation)
	}
	if !bound {
		return nil
	}
	list, err := allowlist.Parse(annotation)
	if err != nil {
		return fmt.Errorf("annotation %s: %w", BindingAnnotation, err)
	}
	listed := func(host string) bool { return list.MatchHost(host, use.Port) }
	if !slices.ContainsFunc(use.Hosts, listed) {
		return fmt.Errorf("annotation %s does not list %s on port %d", BindingAnnotation, strings.Join(use.Hosts, " or "), use.Port)
	}
	if !slices.Contains(use.Hosts, use.ServerName) && !listed(use.ServerName) {
		return fmt.Errorf("annotation %s does not list the serverName %s on port %d", BindingAnnotation, use.ServerName, use.Port)
	}
	return nil
}
