package netutil

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/dialfence/dialfence/internal/host"
)

// ErrRedirect matches a redirect that [Dialer.Client] does not follow: one too
// many, one from https to http, or one to a malformed target, which is also
// [ErrInvalidTarget]. A redirect to a refused destination is [ErrDenied].
var ErrRedirect = errors.New("redirect not followed")

func limitRedirects(limit int) func(*http.Request, []*http.Request) error {
	return func(_ *http.Request, via []*http.Request) error {
		switch {
		case limit < 0:
			return http.ErrUseLastResponse
		case len(via) > limit:
			return fmt.Errorf("%w: there are more than %d", ErrRedirect, limit)
		}
		return nil
	}
}

// portableHeaders may follow a redirect to another origin. Any header could be
// some API's credential, so the known harmless ones are listed, not the known secret.
var portableHeaders = []string{
	"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control",
	"Content-Encoding", "Content-Language", "Content-Type", "Expect",
	"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since",
	"Pragma", "Range", "User-Agent",
}

// vetRedirect is vetRequest for the redirects, if any, that led to req.
func vetRedirect(req *http.Request) (moved bool, err error) {
	for hop := req; hop.Response != nil && hop.Response.Request != nil; hop = hop.Response.Request {
		from := hop.Response.Request.URL
		if from.Scheme == "https" && hop.URL.Scheme != "https" {
			return false, fmt.Errorf("%w: it leads from https to http", ErrRedirect)
		}
		moved = moved || !sameEndpoint(from, hop.URL)
	}
	return moved, nil
}

// withoutCredentials returns a copy of req with only the portable headers.
func withoutCredentials(req *http.Request) *http.Request {
	out := req.Clone(req.Context())
	clear(out.Header)
	for _, name := range portableHeaders {
		if values, ok := req.Header[name]; ok {
			out.Header[name] = values
		}
	}
	return out
}

// anonymous returns a transport like t that shows no client certificate, which may be t itself.
func (d *Dialer) anonymous(t *http.Transport) *http.Transport {
	if c := t.TLSClientConfig; c == nil || len(c.Certificates) == 0 && c.GetClientCertificate == nil {
		return t
	}
	anonymous := d.Transport(t)
	c := anonymous.TLSClientConfig
	c.Certificates, c.GetClientCertificate = nil, nil
	c.ClientSessionCache = nil // a resumed session keeps the identity of the first
	return anonymous
}

// sameEndpoint reports whether two URLs have the same host and port. A trailing
// dot counts, since the search list can make it another host.
func sameEndpoint(a, b *url.URL) bool {
	ta, errA := host.URLTarget(a)
	tb, errB := host.URLTarget(b)
	return errA == nil && errB == nil && ta == tb
}
