package netutil

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/route"
)

// A Proxy sends a [Dialer]'s TCP connections through an HTTP, HTTPS or SOCKS5
// proxy. The target is judged all the same. The proxy's own address is not
// judged, and does not become a permitted target.
//
// UDP, "localhost", loopback literals and the hosts of NoProxy are dialed
// directly, with the full check. So is a loopback or link-local address that a
// name resolves to, which would be another machine at the proxy, unless the
// proxy is itself on loopback.
type Proxy struct {
	// URL is scheme://[user:password@]host[:port], where the scheme is http,
	// https, socks5 or socks5h. Mode, not the scheme, says who resolves.
	URL string

	// FromEnvironment, instead of URL, reads the environment once: HTTP_PROXY for
	// http and ws URLs, HTTPS_PROXY for all else, and NO_PROXY, each also in
	// lower case. Where a variable is unset, connections are direct.
	FromEnvironment bool

	// NoProxy lists hosts to dial directly, in the syntax of NO_PROXY and in addition to it.
	NoProxy string

	// Mode says what the proxy is asked for. The default keeps every guarantee.
	Mode ProxyMode

	// TLS configures the connection to an https proxy. nil trusts the system's roots.
	TLS *tls.Config
}

// A ProxyMode says whether a proxy is asked for an address or for a name.
type ProxyMode uint8

const (
	// ProxyByAddress resolves and judges here, and asks the proxy for a tunnel
	// to a permitted address, also for plain HTTP. Rebinding fails as it does
	// without a proxy.
	ProxyByAddress ProxyMode = iota

	// InsecureProxySendName resolves and judges here, and then sends the name, for
	// a proxy whose rules go by name. Every answer must be permitted, and none
	// local to this machine. Plain HTTP is forwarded, not tunneled.
	//
	// It loses the protection against rebinding: the proxy resolves again, and may
	// get another answer. Prefer [ProxyByAddress], or have the proxy refuse
	// internal addresses.
	InsecureProxySendName

	// InsecureProxyResolves sends the name without resolving it, for a pod that
	// has no outside DNS. Address literals are judged in full, and names by the
	// name entries and ports alone. Plain HTTP is forwarded, not tunneled.
	//
	// It loses every rule on what a name resolves to: classes, NamesWithin and
	// the address entries of Deny. Under PublicOnly, any name reaches whatever
	// the proxy does. Prefer [ProxyByAddress], or have the proxy refuse internal
	// addresses.
	InsecureProxyResolves
)

// A ProxyError is a proxy's own refusal to connect, as opposed to a refusal by
// the policy or an answer from the target.
type ProxyError struct {
	// StatusCode is the proxy's answer: 407 for missing or wrong credentials, 403
	// for its own rules, 5xx if it did not reach the target. The first two also
	// stand for the same answers of a SOCKS5 proxy.
	StatusCode int
}

// Error names the status. It has none of the proxy's own text.
func (e *ProxyError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the proxy answered %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

// Addresses returns the "host:port" of each proxy that p names, for egress rules.
func (p *Proxy) Addresses() ([]string, error) {
	ps, err := newProxies(p)
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, server := range []*proxyServer{ps.stream, ps.plainHTTP} {
		if server != nil {
			addrs = append(addrs, server.target.String())
		}
	}
	return slices.Compact(addrs), nil
}

// proxies is a Proxy, checked and copied.
type proxies struct {
	stream, plainHTTP *proxyServer // nil for direct
	// proxied returns nil for the URL of a host that bypasses the proxy.
	proxied func(*url.URL) (*url.URL, error)
}

type proxyServer struct {
	target host.Target
	user   *url.Userinfo
	socks  bool
	tls    *tls.Config // nil unless the scheme is https
	mode   ProxyMode
}

// trailingDot matches the dot at the end of a name in NO_PROXY. Targets are matched without theirs.
var trailingDot = regexp.MustCompile(`\b\.((?::\d+)?\s*(?:,|$))`)

func newProxies(p *Proxy) (*proxies, error) {
	config := &httpproxy.Config{HTTPProxy: p.URL, HTTPSProxy: p.URL}
	streamSource, plainSource := "Proxy.URL", "Proxy.URL"
	switch {
	case p.FromEnvironment == (p.URL != ""):
		return nil, errors.New("netutil: set exactly one of Proxy.URL and Proxy.FromEnvironment")
	case p.Mode > InsecureProxyResolves:
		return nil, fmt.Errorf("netutil: Proxy.Mode %d is not a mode", p.Mode)
	case p.FromEnvironment:
		config, streamSource, plainSource = httpproxy.FromEnvironment(), "HTTPS_PROXY", "HTTP_PROXY"
	}

	// httpproxy would drop a bad URL silently, so it only gets to read NO_PROXY.
	bypass := httpproxy.Config{HTTPProxy: "http://proxy.invalid", NoProxy: trailingDot.ReplaceAllString(config.NoProxy+","+p.NoProxy, "$1")}
	ps := &proxies{proxied: bypass.ProxyFunc()}
	var err error
	if ps.stream, err = p.server(config.HTTPSProxy); err != nil {
		return nil, fmt.Errorf("netutil: %s: %w", streamSource, err)
	}
	if ps.plainHTTP, err = p.server(config.HTTPProxy); err != nil {
		return nil, fmt.Errorf("netutil: %s: %w", plainSource, err)
	}
	return ps, nil
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// server reads a proxy's URL, which may be empty. Its errors do not quote it, since it may have a password.
func (p *Proxy) server(rawURL string) (*proxyServer, error) {
	if rawURL = strings.TrimSpace(rawURL); rawURL == "" {
		return nil, nil
	}
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("write scheme://[user:password@]host[:port], with special characters in the password escaped")
	}
	port, ok := proxyPorts[u.Scheme]
	if !ok {
		return nil, errors.New("the scheme must be http, https, socks5 or socks5h")
	}
	if u.Port() != "" {
		port = u.Port()
	}
	t, err := host.ParseTarget(net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		return nil, err
	}

	server := &proxyServer{target: t, user: u.User, socks: strings.HasPrefix(u.Scheme, "socks"), mode: p.Mode}
	if u.Scheme == "https" {
		server.tls = clientTLS(p.TLS, t.Host)
		server.tls.NextProtos = []string{"http/1.1"}
	}
	return server, nil
}

// choose returns the proxy for a target, or nil to dial it directly. ps may be nil.
func (ps *proxies) choose(network string, use route.Use, t host.Target) *proxyServer {
	if ps == nil || !strings.HasPrefix(network, "tcp") {
		return nil
	}
	t.Rooted = false
	if u, _ := ps.proxied(&url.URL{Scheme: "http", Host: t.String()}); u == nil {
		return nil
	}
	if use == route.Stream {
		return ps.stream
	}
	return ps.plainHTTP
}

// chooseFor is choose for an address that was judged, where NO_PROXY may match the name or the address.
func (ps *proxies) chooseFor(network string, use route.Use, p *permit) *proxyServer {
	addr := host.Target{Host: host.Host{Addr: p.addr.Addr()}, Port: p.addr.Port()}
	target := addr
	if p.name != "" {
		target.Host = host.Host{Name: p.name}
	}
	via := ps.choose(network, use, target)
	if via == nil || !via.reaches(addr.Addr) || !addr.Addr.IsLoopback() && ps.choose(network, use, addr) == nil {
		return nil
	}
	return via
}

// reaches reports whether addr is the same machine for the proxy as for us.
func (p *proxyServer) reaches(addr netip.Addr) bool {
	return !addr.IsLoopback() && !addr.IsLinkLocalUnicast() || p.target.Addr.IsLoopback() || p.target.Name == "localhost"
}
