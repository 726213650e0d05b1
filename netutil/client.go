package netutil

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dialfence/dialfence/internal/host"
)

// ClientOptions configure [Dialer.Client].
type ClientOptions struct {
	// Timeout bounds a request with its redirects and the reading of its body.
	// The default is 30 s, and a negative value leaves only the context's deadline.
	Timeout time.Duration

	// MaxResponseBytes bounds a response body, after decompression. The default
	// is 16 MiB, and a negative value means no bound.
	MaxResponseBytes int64

	// MaxRedirects bounds the redirects of one request. The default is 10. With a
	// negative value none is followed, and the redirect itself is the response.
	MaxRedirects int

	// Transport supplies TLS and other settings, as base does for [Dialer.Transport].
	// HTTP/2 is on unless its Protocols or TLSNextProto turn it off.
	Transport *http.Transport
}

// ErrResponseTooLarge is the error of reading a body past [ClientOptions.MaxResponseBytes].
var ErrResponseTooLarge = errors.New("response body too large")

// Client returns an HTTP client that connects only through d. opts may be nil.
// Each call makes a new connection pool, so keep the client, one for each scope.
//
// It speaks HTTP/1.1 and HTTP/2, to http and https URLs only. Every redirect is
// judged like the first request. One from https to http is [ErrRedirect]. Once a
// redirect leaves the first host and port, only headers that cannot be
// credentials, such as Accept and Range, are sent: no cookie, even from a
// Jar, and no client certificate. A 307 or 308 does send the body again.
//
// net/http wraps every error in a *url.Error that quotes the URL with its
// query. Where a query may be secret, log the error inside it.
func (d *Dialer) Client(opts *ClientOptions) *http.Client {
	var o ClientOptions
	if opts != nil {
		o = *opts
	}
	transport := d.Transport(o.Transport)
	transport.ForceAttemptHTTP2 = true // Protocols or an empty TLSNextProto still turn it off
	transport.IdleConnTimeout = cmp.Or(transport.IdleConnTimeout, idleConnTimeout)
	transport.TLSHandshakeTimeout = cmp.Or(transport.TLSHandshakeTimeout, tlsHandshakeTimeout)
	transport.MaxResponseHeaderBytes = cmp.Or(transport.MaxResponseHeaderBytes, 1<<20)
	return &http.Client{
		Transport:     &clientTransport{transport, d.anonymous(transport), cmp.Or(o.MaxResponseBytes, 16<<20)},
		Timeout:       max(cmp.Or(o.Timeout, 30*time.Second), 0),
		CheckRedirect: limitRedirects(cmp.Or(o.MaxRedirects, 10)),
	}
}

// clientTransport holds the client's rules, so that they outlive a caller's own CheckRedirect.
type clientTransport struct {
	transport *http.Transport
	anonymous *http.Transport // for a redirect to another host or port
	maxBody   int64
}

func (c *clientTransport) CloseIdleConnections() {
	c.transport.CloseIdleConnections()
	c.anonymous.CloseIdleConnections()
}

func (c *clientTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	moved, err := vetRequest(req)
	if err != nil {
		closeBody(req)
		return nil, err
	}
	transport, out := c.transport, req
	if moved {
		transport, out = c.anonymous, withoutCredentials(req)
	}
	resp, err := transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	// After an upgrade that the caller asked for, the body is the connection, and must stay writable.
	upgraded := resp.StatusCode == http.StatusSwitchingProtocols && req.Header.Get("Upgrade") != ""
	if c.maxBody > 0 && !upgraded {
		resp.Body = &boundedBody{ReadCloser: resp.Body, limit: c.maxBody, left: c.maxBody}
	}
	return resp, nil
}

var errScheme = errors.New("the URL's scheme must be http or https")

// vetRequest refuses a request that must not be sent, and reports whether
// redirects have taken it away from its first host and port.
func vetRequest(req *http.Request) (moved bool, err error) {
	err = errScheme
	if req.URL != nil && (req.URL.Scheme == "http" || req.URL.Scheme == "https") {
		_, err = host.URLTarget(req.URL)
	}
	switch {
	case err == nil:
		return vetRedirect(req)
	case req.Response != nil:
		return false, fmt.Errorf("%w: %w", ErrRedirect, invalidTarget(err))
	}
	return false, invalidTarget(err)
}

// A boundedBody fails, instead of ending, when more than limit bytes arrive.
type boundedBody struct {
	io.ReadCloser
	limit, left int64 // left is negative once the limit is passed
}

func (b *boundedBody) Read(p []byte) (n int, err error) {
	if b.left >= 0 {
		if int64(len(p)) > b.left {
			p = p[:b.left+1] // one byte more tells a body of exactly the limit from a longer one
		}
		n, err = b.ReadCloser.Read(p)
		if b.left -= int64(n); b.left >= 0 {
			return n, err
		}
		n--
	}
	return n, fmt.Errorf("%w: it is over the limit of %d bytes", ErrResponseTooLarge, b.limit)
}
