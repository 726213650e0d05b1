package denycode

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
)

// The headers in which a proxy passes on the client's path and query, in canonical form.
const (
	xForwardedURI = "X-Forwarded-Uri" // Traefik and Caddy
	xOriginalURI  = "X-Original-Uri"  // nginx's convention for auth_request
)

var errUntrustedPeer = errors.New("the peer is not a trusted proxy")

// ForwardAuth returns an authorization endpoint for Traefik's forwardAuth, Caddy's
// forward_auth and nginx's auth_request. The proxy asks it about each request. It
// responds with 200 for a permitted client, and otherwise with the refusal that
// [Filter.Handler] describes.
//
// The proxy must be trusted in [FilterOptions], and must name the client in the
// forwarding header. Any other request gets 403, even for an exempt path.
//
// Exempt paths are compared with X-Forwarded-Uri and X-Original-URI, one of which
// the proxy must overwrite. If both are present, both must be exempt.
//
// A proxy turns a status that it cannot pass on into a 5xx, so two cases get 403
// instead: [StatusDrop], and every refusal of a request that has X-Original-URI. That
// header marks nginx, whose auth_request passes on no other refusal. [Verdict.Status]
// is the status that was sent.
func (f *Filter) ForwardAuth() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rules := Rules{f.rules.Load()}
		var v Verdict
		v.Client, v.Header, v.Err = f.forwardedClient(r)
		v.Status = rules.Status(v.Client)
		switch {
		case v.Status == 0 || v.Err != nil:
		case f.isExemptURI(r.Header):
			v.Status, v.Exempt = 0, true
		case v.Status == StatusDrop || len(r.Header[xOriginalURI]) > 0:
			v.Status = http.StatusForbidden
		}
		f.report(r, rules, &v)

		if v.Status != 0 {
			f.responder.write(w, r, v.Status)
			return
		}
		w.Header().Set("Cache-Control", "no-store") // the answer holds for this client alone
		w.WriteHeader(http.StatusOK)
	})
}

// forwardedClient is clientFinder.find, except that the peer is never the client.
func (f *Filter) forwardedClient(r *http.Request) (client netip.Addr, header string, err error) {
	if client, header, err = f.finder.find(r); header != "" {
		return client, header, err
	}
	if _, trusted, _ := f.finder.peer(r); !trusted {
		return netip.Addr{}, "", errUntrustedPeer
	}
	return netip.Addr{}, "", fmt.Errorf("the proxy sent no %s header", f.finder.header)
}

// isExemptURI reports whether the proxy asks about an exempt path. A proxy sets one of
// the two headers and passes on whatever the client put in the other, so all must agree.
func (f *Filter) isExemptURI(header http.Header) bool {
	found := false
	for _, name := range []string{xForwardedURI, xOriginalURI} {
		for _, uri := range header[name] {
			if path, _, _ := strings.Cut(uri, "?"); !f.exempt.match(path) {
				return false
			}
			found = true
		}
	}
	return found
}
