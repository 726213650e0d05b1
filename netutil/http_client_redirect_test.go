package netutil_test

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestClientRedirectRules(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	require.Equal(t, "HTTP/2.0", mustGet(t, c, "http://a.test/to?https://a.test/"))
	mustGet(t, c, "http://a.test/hops/10")
	_, err := get(c, "http://a.test/hops/11")
	require.ErrorIs(t, err, netutil.ErrRedirect)

	c.CheckRedirect = func(*http.Request, []*http.Request) error { return nil }
	_, err = get(c, "https://a.test/to?http://a.test/")
	require.ErrorIs(t, err, netutil.ErrRedirect, "the rule outlives a caller's own CheckRedirect")

	_, err = get(s.client(t, s.Dialer, netutil.ClientOptions{MaxRedirects: 1}), "http://a.test/hops/2")
	require.ErrorIs(t, err, netutil.ErrRedirect)
	require.Contains(t, mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{MaxRedirects: -1}), "http://a.test/hops/2"), "Found")
}

func TestCredentialsStayWithTheirHostAndPort(t *testing.T) {
	s := newSite(t, allowOnly("*.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	headers := []string{"Authorization: secret", "Cookie: a=secret", "X-Api-Key: secret", "Accept: text/kept"}
	for location, secrets := range map[string]int{
		"/headers":                               3,
		"http://a.test:80/headers":               3,
		"http://b.test/headers":                  0,
		"http://sub.a.test/headers":              0,
		"http://a.test:8080/headers":             0,
		"http://b.test/to?http://a.test/headers": 0,
		"http://b.test/to?/headers":              0,
		"/to?http://b.test/headers":              0,
	} {
		got := mustGet(t, c, "http://a.test/to?"+location, headers...)
		require.Equal(t, secrets, strings.Count(got, "secret"), "%s got\n%s", location, got)
		require.Contains(t, got, "text/kept")
		require.Equal(t, secrets > 0, strings.Contains(got, "Referer"), "a Referer has the first URL's query")
	}
	require.Contains(t, mustGet(t, c, "http://u:p@a.test/to?/headers"), "Authorization")
	require.NotContains(t, mustGet(t, c, "http://u:p@a.test/to?//a.test:8080/headers"), "Authorization")
}

func TestAClientCertificateStaysWithItsHost(t *testing.T) {
	s := newSite(t, allowOnly("*.test"))
	cert := s.ca.Issue(t, "operator").TLS
	fixed, hooked := s.ca.ClientConfig(), s.ca.ClientConfig()
	fixed.Certificates, fixed.ClientSessionCache = []tls.Certificate{cert}, tls.NewLRUClientSessionCache(0)
	hooked.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
	for _, config := range []*tls.Config{fixed, hooked} {
		c := s.Client(&netutil.ClientOptions{Transport: &http.Transport{TLSClientConfig: config}})
		// The first request leaves a pooled connection and a session, each with the certificate.
		require.Equal(t, "HTTP/2.0 1", mustGet(t, c, "https://b.test/certificates"))
		require.Equal(t, "HTTP/2.0 0", mustGet(t, c, "https://a.test/to?https://b.test/certificates"))
		require.Equal(t, "HTTP/2.0 1", mustGet(t, c, "https://a.test/to?/certificates"))
		c.CloseIdleConnections()
		eventually(t, func() bool { return s.conns.Load() == 0 })
	}
}

func TestCredentialsFollowAnUpgradeToHTTPS(t *testing.T) {
	s := newSite(t, allowOnly("*.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for url, kept := range map[string]bool{
		"http://a.test/to?https://a.test/headers":                  true,
		"http://a.test:80/to?https://a.test:443/to?/headers":       true,
		"http://a.test:8080/to?https://a.test/headers":             false,
		"http://a.test/to?https://b.test/headers":                  false,
		"http://a.test/to?http://b.test/to?https://b.test/headers": false,
	} {
		got := mustGet(t, c, url, "Authorization: secret", "X-Api-Key: secret")
		require.Equal(t, map[bool]int{true: 2}[kept], strings.Count(got, "secret"), url)
	}
}
