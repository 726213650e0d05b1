package netutil

import (
	"crypto/tls"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
)

// ErrRedirect matches a redirect that [Dialer.Client] does not follow: one too
// many, one from https to http, or one to a malformed target, which is also
// [ErrInvalidTarget]. A redirect to a refused destination is [ErrDenied].
var ErrRedirect = failure.ErrRedirect

func (d *Dialer) limitRedirects(limit int) func(*http.Request, []*http.Request) error {
	return func(_ *http.Request, via []*http.Request) error {
		switch {
		case limit < 0:
			return http.ErrUseLastResponse
		case len(via) > limit:
			return d.Redact(fmt.Errorf("%w: there are more than %d", ErrRedirect, limit))
		}
		return nil
	}
}

// redirects yields the two URLs of each redirect that led to req, last first.
func redirects(req *http.Request) iter.Seq2[*url.URL, *url.URL] {
	return func(yield func(from, to *url.URL) bool) {
		for hop := req; hop.Response != nil && hop.Response.Request != nil; hop = hop.Response.Request {
			if !yield(hop.Response.Request.URL, hop.URL) {
				return
			}
		}
	}
}

// checkDowngrade returns an error if a redirect from https to http led to req.
func checkDowngrade(req *http.Request) error {
	for from, to := range redirects(req) {
		if from.Scheme == "https" && to.Scheme != "https" {
			return fmt.Errorf("%w: it leads from https to http", ErrRedirect)
		}
	}
	return nil
}

// checkLocation returns an error if resp is a redirect whose Location is not a URL.
func checkLocation(resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if _, err := url.Parse(resp.Header.Get("Location")); err != nil {
			return fmt.Errorf("%w: %w", ErrRedirect, invalidTarget(err))
		}
	}
	return nil
}

// leftOrigin reports whether any redirect that led to req went to another
// server, which must not get the credentials of the first.
func leftOrigin(req *http.Request) bool {
	for from, to := range redirects(req) {
		if !sameServer(from, to) {
			return true
		}
	}
	return false
}

// sameServer reports whether a redirect stays on its host and port, or only
// upgrades from http to https on the default ports. A trailing dot counts as a
// difference, since the DNS search list can make the name without it another host.
func sameServer(fromURL, toURL *url.URL) bool {
	from, fromErr := host.URLTarget(fromURL)
	to, toErr := host.URLTarget(toURL)
	if fromErr != nil || toErr != nil || from.Host != to.Host {
		return false
	}
	upgrade := fromURL.Scheme == "http" && from.Port == 80 && toURL.Scheme == "https" && to.Port == 443
	return from.Port == to.Port || upgrade
}

// harmlessHeaders may follow a redirect to another server. Any header could be
// some API's credential, so this lists the harmless ones and not the secret ones.
var harmlessHeaders = []string{
	"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control",
	"Content-Encoding", "Content-Language", "Content-Type", "Expect",
	"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since",
	"Pragma", "Range", "User-Agent",
}

// withoutCredentials returns a copy of req with only the harmless headers.
func withoutCredentials(req *http.Request) *http.Request {
	out := req.Clone(req.Context())
	clear(out.Header)
	for _, name := range harmlessHeaders {
		if values, ok := req.Header[name]; ok {
			out.Header[name] = values
		}
	}
	return out
}

func hasClientCertificate(c *tls.Config) bool {
	return c != nil && (len(c.Certificates) > 0 || c.GetClientCertificate != nil)
}

func removeClientCertificate(c *tls.Config) {
	c.Certificates, c.GetClientCertificate = nil, nil
	c.ClientSessionCache = nil // a resumed session keeps the identity of the first
}
