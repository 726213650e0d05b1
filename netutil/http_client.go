package netutil

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/httpbase"
)

// ClientOptions configure [Dialer.Client].
type ClientOptions struct {
	// Timeout limits a request, including its redirects and the reading of its body.
	// The default is 30 s, and a negative value leaves only the context's deadline.
	// With [Options.RedactErrors], set it here and not on the returned client.
	Timeout time.Duration

	// MaxResponseBytes limits a response body, after decompression. The default
	// is 16 MiB, and a negative value means no limit.
	MaxResponseBytes int64

	// MaxRedirects limits the redirects of one request. The default is 10. With a
	// negative value none is followed, and the redirect itself is the response.
	MaxRedirects int

	// Transport supplies TLS and other settings, as base does for [Dialer.Transport].
	// HTTP/2 is on unless its Protocols or TLSNextProto turn it off.
	Transport *http.Transport

	// HTTPSOnly refuses a request or a redirect to an http URL, with [ErrDenied]
	// and without connecting.
	HTTPSOnly bool

	// URLs, if not nil, are the only URL prefixes that a request or a redirect may
	// go to. Any other is refused with [ErrDenied] and without connecting, and so
	// is a request whose Host differs from its URL's. The Policy still applies.
	// The list is copied, and an empty one matches nothing.
	URLs *allowlist.URLs
}

// Client returns an HTTP client that connects only through d. opts may be nil.
// Each call makes a new connection pool, so keep the client, one for each scope.
//
// It speaks HTTP/1.1 and HTTP/2, to http and https URLs only. Every redirect is
// checked like the first request, and one from https to http is [ErrRedirect].
//
// Credentials stay with the first host and port, and follow a redirect from
// http to https on that host's default ports. After any other redirect, only
// headers that cannot be credentials are sent, such as Accept and Range: no
// cookie, even from a Jar, and no client certificate. A 307 or 308 does send
// the body again.
//
// A request that fails or is cancelled ends its dial and its TLS handshake too.
//
// net/http wraps every error in a *url.Error that quotes the URL with its
// query. Where a query may be secret, log the error inside it.
func (d *Dialer) Client(opts *ClientOptions) *http.Client {
	var o ClientOptions
	if opts != nil {
		o = *opts
	}
	if d.unenforced() {
		return &http.Client{Transport: d.plainTransport(o.Transport)}
	}
	c := &clientTransport{dialer: d, httpsOnly: o.HTTPSOnly, maxBody: cmp.Or(o.MaxResponseBytes, 16<<20)}
	if o.URLs != nil {
		c.urls = new(*o.URLs)
	}
	c.transport = c.newTransport(o.Transport)
	c.anonymous = c.transport
	if hasClientCertificate(c.transport.TLSClientConfig) {
		c.anonymous = c.newTransport(o.Transport)
		removeClientCertificate(c.anonymous.TLSClientConfig)
	}
	client := &http.Client{
		Transport:     c,
		Timeout:       max(cmp.Or(o.Timeout, 30*time.Second), 0),
		CheckRedirect: d.limitRedirects(cmp.Or(o.MaxRedirects, 10)),
	}
	if d.shared != nil && d.shared.opts.RedactErrors {
		hideTimeout(client)
	}
	return client
}

// clientTransport holds the client's rules, so that they still apply if the caller replaces CheckRedirect.
type clientTransport struct {
	dialer    *Dialer
	transport *http.Transport
	anonymous *http.Transport // shows no client certificate; may be transport itself
	httpsOnly bool
	urls      *allowlist.URLs
	maxBody   int64
}

func (c *clientTransport) newTransport(base *http.Transport) *http.Transport {
	t := c.dialer.newTransport(base, c.CloseIdleConnections)
	t.DialContext = endWithRequest(t.DialContext)
	t.ForceAttemptHTTP2 = true // Protocols or an empty TLSNextProto still turn it off
	t.IdleConnTimeout = cmp.Or(t.IdleConnTimeout, httpbase.IdleConnTimeout)
	t.TLSHandshakeTimeout = cmp.Or(t.TLSHandshakeTimeout, httpbase.TLSHandshakeTimeout)
	t.MaxResponseHeaderBytes = cmp.Or(t.MaxResponseHeaderBytes, 1<<20)
	return t
}

func (c *clientTransport) CloseIdleConnections() {
	c.transport.CloseIdleConnections()
	c.anonymous.CloseIdleConnections()
}

func (c *clientTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := c.checkRequest(req); err != nil {
		closeRequestBody(req)
		return nil, c.dialer.Redact(err)
	}
	transport := c.transport
	if leftOrigin(req) {
		transport, req = c.anonymous, withoutCredentials(req)
	}
	resp, conn, err := tracedRoundTrip(transport, req)
	if err != nil {
		return nil, c.dialer.Redact(err)
	}
	if err := checkLocation(resp); err != nil && c.dialer.shared.opts.RedactErrors {
		resp.Body.Close()
		return nil, c.dialer.Redact(err) // the error of net/http would quote the server's header
	}
	c.wrapBody(resp, conn)
	return resp, nil
}

var (
	errScheme       = errors.New("the URL's scheme must be http or https")
	errNotHTTPS     = errors.New("the client has HTTPSOnly, and the URL's scheme is http")
	errURLNotListed = errors.New("the URL is not under any of the client's URL prefixes, or the request's Host is not the URL's")
)

// checkRequest refuses a request that must not be sent, whatever the Policy says.
func (c *clientTransport) checkRequest(req *http.Request) error {
	if err := c.dialer.validate(); err != nil {
		return err
	}
	target, err := requestTarget(req)
	if err != nil {
		return err
	}
	var cause error
	switch {
	case c.httpsOnly && req.URL.Scheme != "https":
		cause = errNotHTTPS
	case c.urls != nil && !c.urls.MatchRequest(req.URL, req.Host):
		cause = errURLNotListed
	}
	downgrade := checkDowngrade(req)
	if cause == nil {
		return downgrade
	}
	if downgrade != nil {
		cause = fmt.Errorf("%w: %w", cause, downgrade)
	}

	s := c.dialer.currentPolicy()
	refusal := restricted(s.precheck(target))
	c.dialer.observe(req.Context(), refusal, func(*ScopedPolicy) Decision { return refusal })
	return s.refusal(refusal, target.Rooted, cause)
}

// requestTarget returns the host and port that req is for.
func requestTarget(req *http.Request) (target host.Target, err error) {
	err = errScheme
	if req.URL != nil && (req.URL.Scheme == "http" || req.URL.Scheme == "https") {
		target, err = host.URLTarget(req.URL)
	}
	switch {
	case err == nil:
		return target, nil
	case req.Response != nil:
		return target, fmt.Errorf("%w: %w", ErrRedirect, invalidTarget(err))
	}
	return target, invalidTarget(err)
}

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

// hideTimeout keeps the errors of a client that has timed out redacted.
//
// When http.Client.Timeout passes, net/http adds words of its own to the error
// and drops its cause. A tenant could then tell a silent address from a closed
// port. So the transport ends the request, and Timeout is moved to a later time.
// It stays set because libraries, and wantsConnection, look at it.
func hideTimeout(client *http.Client) {
	if client.Timeout > 0 {
		client.Transport = &timeoutTransport{client.Transport.(*clientTransport), client.Timeout}
		client.Timeout = max(client.Timeout, client.Timeout+time.Minute) // the sum may overflow
	}
}

// A timeoutTransport limits a request, its redirects and the reading of its body.
type timeoutTransport struct {
	*clientTransport
	timeout time.Duration
}

func (t *timeoutTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithDeadline(req.Context(), t.deadline(req))
	resp, err := t.clientTransport.RoundTrip(req.WithContext(ctx))
	if err != nil || resp.StatusCode == http.StatusSwitchingProtocols && wantsConnection(resp.Request) {
		cancel()
		return resp, err
	}
	resp.Body = &cancelingBody{resp.Body, cancel}
	return resp, nil
}

// deadline returns when req must end. A redirect keeps the deadline of the request before it.
func (t *timeoutTransport) deadline(req *http.Request) time.Time {
	if req.Response != nil && req.Response.Request != nil {
		if deadline, ok := req.Response.Request.Context().Deadline(); ok {
			return deadline
		}
	}
	return time.Now().Add(t.timeout)
}

// A cancelingBody releases its request's context when it is closed.
type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// ErrResponseTooLarge is the error of reading a body past [ClientOptions.MaxResponseBytes].
var ErrResponseTooLarge = errors.New("response body too large")

// wrapBody applies the client's limits to the body of resp, which arrived on conn.
func (c *clientTransport) wrapBody(resp *http.Response, conn net.Conn) {
	if resp.StatusCode == http.StatusSwitchingProtocols {
		if wantsConnection(resp.Request) {
			return
		}
		resp.Body = closeWithContext(resp.Request.Context(), resp.Body)
	}
	if c.maxBody > 0 {
		resp.Body = &limitedBody{ReadCloser: resp.Body, limit: c.maxBody, left: c.maxBody}
	}
	resp.Body = &explainedBody{resp.Body, c.dialer, conn}
}

// wantsConnection reports whether the caller of req takes over the connection
// after a 101 response, whose body must then stay writable and outlive the request.
// That cannot work under http.Client.Timeout, which shows as a Cancel channel.
func wantsConnection(req *http.Request) bool {
	return req.Header.Get("Upgrade") != "" && req.Cancel == nil //nolint:staticcheck // deprecated, but net/http still sets it
}

// A contextBody is closed when its request's context ends. net/http does that
// for every body but that of a 101 response.
type contextBody struct {
	body io.ReadCloser
	ctx  context.Context
	stop func() bool
}

func closeWithContext(ctx context.Context, body io.ReadCloser) *contextBody {
	return &contextBody{body, ctx, context.AfterFunc(ctx, func() { body.Close() })}
}

func (b *contextBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil && b.ctx.Err() != nil {
		err = b.ctx.Err()
	}
	return n, err
}

func (b *contextBody) Close() error {
	b.stop()
	return b.body.Close()
}

// A limitedBody fails, instead of ending, when more than limit bytes arrive.
type limitedBody struct {
	io.ReadCloser
	limit, left int64 // left is negative once the limit is passed
}

func (b *limitedBody) Read(p []byte) (n int, err error) {
	if b.left >= 0 {
		if int64(len(p)) > b.left {
			p = p[:b.left+1] // one byte more tells a body of exactly the limit from a longer one
		}
		n, err = b.ReadCloser.Read(p)
		b.left -= int64(n)
		if b.left >= 0 {
			return n, err
		}
		n--
	}
	return n, fmt.Errorf("%w: it is over the limit of %d bytes", ErrResponseTooLarge, b.limit)
}

// An explainedBody adds to its errors that a change of policy closed the
// connection, if one did, and applies Options.RedactErrors.
type explainedBody struct {
	body   io.ReadCloser
	dialer *Dialer
	conn   net.Conn
}

func (b *explainedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err == nil || err == io.EOF { // callers compare io.EOF with ==
		return n, err
	}
	return n, b.dialer.Redact(withRevocation(b.conn, err))
}

func (b *explainedBody) Close() error { return b.dialer.Redact(b.body.Close()) }
