package denycode

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/text"
)

// FilterOptions say how the client's address is found, and how a client is refused.
type FilterOptions struct {
	// TrustedProxies are the peers whose forwarding header is believed: addresses
	// only, without ports. By default no proxy is trusted and such headers are ignored.
	//
	// For a request from a trusted peer, the client is the rightmost address in
	// X-Forwarded-For that is not a trusted proxy, or the leftmost if they all are.
	// A hop may have a port. If a hop on the way is empty or not an address, the
	// request gets 403. If the header is absent, the client is the peer.
	//
	// Anyone in this list can claim any address, so keep it narrow.
	TrustedProxies allowlist.List

	// TrustedHops is the number of proxies that every request passes through, for a
	// CDN whose addresses you do not know. It counts the peer: a CDN in front of a load
	// balancer is 2. The client is then the hop at that position from the right of the
	// header, and a request with fewer hops gets 403.
	//
	// TrustedProxies and TrustUnixSocket then only say which peers are trusted. If
	// neither is set, every peer is. A client that can bypass one of the proxies can
	// claim any address.
	TrustedHops int

	// TrustUnixSocket treats every peer on a Unix socket as a trusted proxy. Such a
	// peer has no address, so a request that names no client gets 403.
	TrustUnixSocket bool

	// ClientHeader names a header to read in place of X-Forwarded-For, such as
	// X-Real-IP. It must hold exactly one address, and the proxy must overwrite it.
	// It needs a trusted proxy.
	ClientHeader string

	// UseForwarded reads the "for" parameters of the Forwarded header (RFC 7239) in
	// place of X-Forwarded-For. Every trusted proxy must add to that header: one that
	// only passes it on lets the client write it. "unknown" or a hidden name gets 403.
	UseForwarded bool

	// ExemptPaths are paths that every client may request, such as "/healthz". One
	// that ends in "/", such as "/.well-known/acme-challenge/", also covers the paths
	// below it. A query is ignored.
	//
	// The request must spell the path exactly so. The segments below it must consist of
	// letters, digits and "-._~", and not start with a dot. Any other spelling, such as
	// one with "..", "%", ";" or "//", is checked against the rules as usual.
	ExemptPaths []string

	// Name says who refused, in Proxy-Status and in the body. It starts with a
	// letter, followed by letters, digits and "-._:/". The default is "dialfence".
	Name string

	// Link is the http or https URL at which a client can gain access. Refusals
	// with status 511 carry it, as RFC 6585 asks.
	Link string

	// OmitProxyStatus leaves out the Proxy-Status header, which RFC 9209 forbids an
	// origin server to send. [RefusedBy] then cannot recognize the refusal.
	OmitProxyStatus bool

	// Observe is called for every request, before it is passed on or refused. It is
	// called from many goroutines at once.
	Observe func(r *http.Request, v Verdict)
}

// A Verdict is a [Filter]'s decision on one request, for the admin's log.
type Verdict struct {
	Status int        // 0 if the request is permitted
	Client netip.Addr // the address that was checked; zero if Err is set
	Header string     // the header that Client was read from, or "" for the peer
	Rule   Rule       // the rule that matched Client; zero if none did
	Err    error      // why the client's address could not be read
	Exempt bool       // the request is permitted only because its path is exempt
}

// A Filter refuses HTTP clients by source address, as net/http middleware
// ([Filter.Handler]) or on behalf of a proxy ([Filter.ForwardAuth]). It is safe for
// concurrent use. Make one with [NewFilter].
type Filter struct {
	rules     atomic.Pointer[ruleSet]
	finder    clientFinder
	exempt    exemptPaths
	responder responder
	observe   func(*http.Request, Verdict)
}

// NewFilter returns a Filter that enforces r. It copies opts, which may be nil.
func NewFilter(r Rules, opts *FilterOptions) (*Filter, error) {
	if opts == nil {
		opts = &FilterOptions{}
	}
	finder, finderErr := newClientFinder(opts)
	exempt, exemptErr := newExemptPaths(opts.ExemptPaths)
	responder, responderErr := newResponder(opts)
	if err := errors.Join(finderErr, exemptErr, responderErr); err != nil {
		return nil, err
	}
	f := &Filter{finder: finder, exempt: exempt, responder: responder, observe: opts.Observe}
	f.SetRules(r)
	return f, nil
}

// SetRules replaces the rules. They apply from the next request, also on open
// connections. Requests that were already passed on are not interrupted.
func (f *Filter) SetRules(r Rules) { f.rules.Store(r.set) }

// Handler passes permitted requests to next unchanged, without allocating.
//
// Other requests get their rule's status, "Cache-Control: no-store" and a Proxy-Status
// header (RFC 9209) that says who refused. The body is plain text, or problem
// JSON (RFC 9457) if Accept prefers JSON. It never shows the rules. A client whose
// address cannot be read, such as one on a Unix socket, gets 403.
//
// For [StatusDrop], where the connection cannot be hijacked, the handler panics
// with http.ErrAbortHandler, as httputil.ReverseProxy does. Outer middleware
// should let that panic pass, and give its ResponseWriter an Unwrap method.
func (f *Filter) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rules := Rules{f.rules.Load()}
		var v Verdict
		v.Client, v.Header, v.Err = f.finder.find(r)
		v.Status = rules.Status(v.Client)
		if v.Status != 0 && f.exempt.matchURL(r.URL) {
			v.Status, v.Exempt = 0, true
		}
		f.report(r, rules, &v)

		switch v.Status {
		case 0:
			next.ServeHTTP(w, r)
		case StatusDrop:
			dropConnection(w, r, v.Header != "")
		default:
			f.responder.write(w, r, v.Status)
		}
	})
}

// report passes v to Observe, with the rule that matched.
func (f *Filter) report(r *http.Request, rules Rules, v *Verdict) {
	if f.observe != nil {
		v.Rule, _ = rules.Lookup(v.Client)
		f.observe(r, *v)
	}
}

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

const (
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// unreserved are the characters that mean nothing special in a URL (RFC 3986).
	unreserved = alphanumerics + "-._~"

	maxExemptPath = 255
)

// exemptPaths are the validated [FilterOptions.ExemptPaths].
//
// Servers disagree on what "..", "%2f", ";", "\" and "//" mean in a path, so a path is
// never decoded or cleaned here. It is exempt only if it has none of them.
type exemptPaths []string

func newExemptPaths(paths []string) (exemptPaths, error) {
	var errs []error
	for _, path := range paths {
		if err := validateExemptPath(path); err != nil {
			errs = append(errs, fmt.Errorf("exempt path %s: %w", text.Quote(path), err))
		}
	}
	return slices.Clone(paths), errors.Join(errs...)
}

func validateExemptPath(path string) error {
	switch {
	case path == "/":
		return errors.New("it would exempt the whole site; name a path such as /healthz")
	case !strings.HasPrefix(path, "/"):
		return errors.New(`start it with "/"`)
	case len(path) > maxExemptPath:
		return fmt.Errorf("it is longer than %d bytes", maxExemptPath)
	case strings.Contains(path, "*"):
		return errors.New(`there are no wildcards; end it with "/" to exempt the paths below it`)
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(path[1:], "/"), "/") {
		if strings.Trim(segment, ".") == "" || strings.Trim(segment, unreserved) != "" {
			return errors.New(`use only letters, digits and "-._~" between single slashes, and no "." or ".." segment`)
		}
	}
	return nil
}

// matchURL reports whether the path of a parsed request is exempt.
func (e exemptPaths) matchURL(u *url.URL) bool {
	// RawPath is set if the client percent-encoded a character that needs no encoding, or a slash.
	return len(e) > 0 && u != nil && u.RawPath == "" && e.match(u.Path)
}

// match reports whether a path, as the client sent it, is exempt.
func (e exemptPaths) match(path string) bool {
	return slices.ContainsFunc(e, func(exempt string) bool {
		below, ok := strings.CutPrefix(path, exempt)
		return ok && (below == "" || strings.HasSuffix(exempt, "/") && isPlainPath(below))
	})
}

// isPlainPath reports whether each segment of a relative path consists of unreserved
// characters and does not start with a dot.
func isPlainPath(path string) bool {
	for segment := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		if segment == "" || segment[0] == '.' || strings.Trim(segment, unreserved) != "" {
			return false
		}
	}
	return true
}

// patterns returns, for a proxy's configuration, an unanchored regular expression for
// each path. Together they accept what match does.
func (e exemptPaths) patterns() []string {
	const segment = `[A-Za-z0-9_~-][A-Za-z0-9._~-]*`
	patterns := make([]string, len(e))
	for i, path := range e {
		patterns[i] = regexp.QuoteMeta(path)
		if strings.HasSuffix(path, "/") {
			patterns[i] += "(" + segment + "(/" + segment + ")*/?)?"
		}
	}
	return patterns
}
