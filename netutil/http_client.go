package netutil

import (
	"cmp"
	"net/http"
	"time"

	"github.com/dialfence/dialfence/allowlist"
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
	t.IdleConnTimeout = cmp.Or(t.IdleConnTimeout, idleConnTimeout)
	t.TLSHandshakeTimeout = cmp.Or(t.TLSHandshakeTimeout, tlsHandshakeTimeout)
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
