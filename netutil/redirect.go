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

// vetRedirect returns the request to send in place of req, which may follow redirects.
func vetRedirect(req *http.Request) (*http.Request, error) {
	moved := false
	for hop := req; hop.Response != nil && hop.Response.Request != nil; hop = hop.Response.Request {
		from := hop.Response.Request.URL
		if from.Scheme == "https" && hop.URL.Scheme != "https" {
			return nil, fmt.Errorf("%w: it leads from https to http", ErrRedirect)
		}
		moved = moved || !sameEndpoint(from, hop.URL)
	}
	if !moved {
		return req, nil
	}
	out := req.Clone(req.Context())
	clear(out.Header)
	for _, name := range portableHeaders {
		if values, ok := req.Header[name]; ok {
			out.Header[name] = values
		}
	}
	return out, nil
}

// sameEndpoint reports whether two URLs have the same host and port. A trailing
// dot counts, since the search list can make it another host.
func sameEndpoint(a, b *url.URL) bool {
	ta, errA := host.URLTarget(a)
	tb, errB := host.URLTarget(b)
	return errA == nil && errB == nil && ta == tb
}
