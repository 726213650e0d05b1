package netutil

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/httpbase"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// Transport returns a copy of base that connects only through d, with a
// connection pool of its own. base is not changed; nil stands for settings like
// those of http.DefaultTransport.
//
// The copy keeps the TLS configuration, timeouts, limits and the HTTP2 and
// Protocols fields. It sends ProxyConnectHeader, or the result of
// GetProxyConnectHeader, to [Options.Proxy], but never to a proxy from [Dialer.Via].
// These settings are lost:
//
//   - Proxy and OnProxyConnectResponse. Use [Options.Proxy] or [Dialer.Via].
//   - The four dial hooks. Use [Options.Connect], and move the settings of a TLS
//     hook to TLSClientConfig.
//   - TLSNextProto and RegisterProtocol, whose handlers could connect on their own.
//   - What was set through golang.org/x/net/http2, such as the health check of
//     its ReadIdleTimeout and PingTimeout. Set HTTP2.SendPingTimeout and
//     HTTP2.PingTimeout on base instead.
//
// Setting a dial hook on the copy removes the guard. If Proxy is set on it, or on a
// Clone of it, that proxy is checked, and so is an https URL before an HTTP proxy is
// asked for it by name. net/http has no hook for an http URL or for SOCKS, which
// then reach whatever the proxy does: use [Dialer.Via] instead.
//
// Every connection is checked, including those for redirects. Limits on bodies
// and rules for redirects are up to the client; see [Dialer.Client]. If a change
// of policy interrupts the upload of a body over HTTP/1.1 with TLS, net/http may
// report only net.ErrClosed, where a Client reports [ErrDenied].
func (d *Dialer) Transport(base *http.Transport) *http.Transport {
	if d.unenforced() {
		return d.plainTransport(base)
	}
	t := d.newTransport(base, nil)
	get := t.GetProxyConnectHeader
	t.GetProxyConnectHeader = func(ctx context.Context, proxy *url.URL, target string) (header http.Header, err error) {
		if ctx.Value(checkedKey{}) == nil { // net/http asks, so someone has set Proxy
			err = d.checkTunnel(ctx, proxy, target)
		}
		if err == nil && get != nil {
			header, err = get(withChecked(ctx), proxy, target)
		}
		if header == nil {
			header = t.ProxyConnectHeader
		}
		return header, err
	}
	return t
}

// checkTunnel checks a target that a proxy is about to be asked for by name.
func (d *Dialer) checkTunnel(ctx context.Context, proxy *url.URL, target string) error {
	via, err := d.Via(proxy.Scheme+"://"+proxy.Host, nil)
	if err != nil {
		return err
	}
	plan, err := via.planOnly(ctx, "tcp", target, false)
	if err == nil {
		err = plan.refusal // the proxy may pick any of the addresses
	}
	return d.Redact(err)
}

// checkedKey marks the context for the hooks of a base transport. That may itself be
// from a Dialer, which must not check or report the target again under another scope.
type checkedKey struct{}

func withChecked(ctx context.Context) context.Context {
	return context.WithValue(ctx, checkedKey{}, true)
}

// transportHooks are what a dial needs from the transport that it serves.
type transportHooks struct {
	transport *http.Transport
	closeIdle func() // makes room under Options.MaxConnsPerScope; nil except in a Client
}

func (d *Dialer) newTransport(base *http.Transport, closeIdle func()) *http.Transport {
	t := httpbase.Clone(base)
	dialer := *d
	dialer.http = &transportHooks{t, closeIdle}
	t.DialContext, t.DialTLSContext = dialer.DialContext, nil
	t.Dial, t.DialTLS = nil, nil //nolint:staticcheck // deprecated, but net/http still calls them
	// Not nil, because some libraries replace a nil Proxy with ProxyFromEnvironment.
	t.Proxy = http.ProxyURL(nil)

	if d.shared != nil && (d.via == nil && d.shared.router != nil || d.proxyMode() != ProxyByAddress) {
		t.RegisterProtocol("http", &plainHTTPTransport{t, d})
	}
	return t
}

// proxyConnectHeader returns the headers to add to a CONNECT request. They may
// be credentials, so a tenant's proxy gets none.
func (d *Dialer) proxyConnectHeader(ctx context.Context, server *proxydial.Server, target string) (http.Header, error) {
	if d.http == nil || d.via != nil || server.SOCKS {
		return nil, nil
	}
	if get := d.http.transport.GetProxyConnectHeader; get != nil {
		return get(withChecked(ctx), server.URL(), target)
	}
	return d.http.transport.ProxyConnectHeader, nil
}

// plainHTTPTransport prepares a transport's requests for http URLs for
// a proxy, and hands them back to the transport. It is needed because a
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
	server, _ := p.dialer.proxyTo("tcp", proxydial.PlainHTTP, target) // the dial reports any error
	if server == nil || server.SOCKS || p.dialer.proxyMode() == ProxyByAddress {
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
