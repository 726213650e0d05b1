package netutil

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// plainHTTPTransport prepares a transport's requests for http URLs for
// Options.Proxy, and hands them back to the transport. It is needed because a
// dial hook cannot tell http from https.
type plainHTTPTransport struct {
	transport *http.Transport
	dialer    *Dialer
}

// preparedKey is the context key for the URL of a request that is already prepared.
type preparedKey struct{}

func (p *plainHTTPTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Context().Value(preparedKey{}) == req.URL {
		return nil, http.ErrSkipAltProtocol
	}
	target, err := host.URLTarget(req.URL)
	if err != nil {
		closeRequestBody(req)
		return nil, p.dialer.Redact(invalidTarget(err))
	}
	forwarder := p.forwarder(target)
	resp, err := p.transport.RoundTrip(preparePlainHTTP(req, target, forwarder))
	if err != nil {
		return nil, err
	}
	if forwarder != nil && proxydial.IsRefusal(resp) {
		resp.Body.Close()
		return nil, p.dialer.Redact(&ProxyError{StatusCode: resp.StatusCode})
	}
	resp.Request = req
	return resp, nil
}

// forwarder returns the proxy that forwards requests for target, or nil if they
// use a tunnel or a direct connection.
func (p *plainHTTPTransport) forwarder(target host.Target) *proxydial.Server {
	server, _ := p.dialer.adminProxy("tcp", proxydial.PlainHTTP, target) // the dial reports any error
	if server == nil || server.SOCKS || p.dialer.shared.proxyMode == ProxyByAddress {
		return nil
	}
	return server
}

// preparePlainHTTP returns the request to send in place of req.
//
// net/http pools connections by the URL's host, which stays the target. So each
// connection to a forwarding proxy serves only the target that it was checked
// for. The host is in upper case for such a connection, and in lower case for
// any other: a new cluster domain can change whether NO_PROXY matches, and the
// proxy's credentials must then not go out on a pooled direct connection.
func preparePlainHTTP(req *http.Request, target host.Target, forwarder *proxydial.Server) *http.Request {
	u, use := *req.URL, proxydial.PlainHTTP
	u.Host = target.String()
	if forwarder != nil {
		u.Host, use = strings.ToUpper(u.Host), proxydial.Forwarded
	}
	out := req.Clone(context.WithValue(proxydial.WithUse(req.Context(), use), preparedKey{}, &u))
	out.URL, out.Host = &u, cmp.Or(req.Host, req.URL.Host)
	if forwarder != nil {
		forwarder.PrepareForward(out, target)
	}
	return out
}

// closeRequestBody does what a RoundTripper must if it fails before sending.
func closeRequestBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}
