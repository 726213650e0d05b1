// Package testcert is a certificate authority for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A CA issues certificates that are valid for a day.
type CA struct {
	PEM  []byte         // its own certificate
	Pool *x509.CertPool // trusts only this CA

	self Cert
}

// A Cert is a certificate with its key.
type Cert struct {
	CertPEM, KeyPEM []byte
	TLS             tls.Certificate
}

// NewCA returns a CA with a new key.
func NewCA(tb testing.TB) *CA {
	tb.Helper()
	self := create(tb, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	ca := &CA{PEM: self.CertPEM, Pool: x509.NewCertPool(), self: self}
	ca.Pool.AddCert(self.TLS.Leaf)
	return ca
}

// Issue returns a certificate for these names and addresses, good for a server and for a client.
func (ca *CA) Issue(tb testing.TB, hosts ...string) Cert {
	tb.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return create(tb, template, &ca.self.TLS)
}

// ServerConfig returns the configuration of a server for hosts.
func (ca *CA) ServerConfig(tb testing.TB, hosts ...string) *tls.Config {
	tb.Helper()
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue(tb, hosts...).TLS}}
}

// ClientConfig returns the configuration of a client that trusts only this CA.
func (ca *CA) ClientConfig() *tls.Config { return &tls.Config{RootCAs: ca.Pool} }

// create signs template with issuer, or with its own key if issuer is nil.
func create(tb testing.TB, template *x509.Certificate, issuer *tls.Certificate) Cert {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)

	cert := Cert{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	cert.TLS, err = tls.X509KeyPair(cert.CertPEM, cert.KeyPEM)
	require.NoError(tb, err)
	return cert
}
