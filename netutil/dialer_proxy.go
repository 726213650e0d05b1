package netutil

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/dialfence/dialfence/internal/proxydial"
)

// A Proxy sends a [Dialer]'s TCP connections through an HTTP, HTTPS or SOCKS5
// proxy that the admin chose. The target is still checked. The proxy's own
// address is not checked, and does not become a permitted target.
//
// UDP, "localhost", loopback literals and the hosts of NoProxy are dialed
// directly, with the full check. So is a loopback or link-local address that a
// name resolves to, because the proxy would reach a different machine at that
// address, unless the proxy is itself on loopback.
type Proxy struct {
	// URL is scheme://[user:password@]host[:port], where the scheme is http,
	// https, socks5 or socks5h. Mode, not the scheme, says who resolves names.
	URL string

	// FromEnvironment, instead of URL, reads the environment once: HTTP_PROXY for
	// http and ws URLs, HTTPS_PROXY for everything else, and NO_PROXY, each also
	// in lower case. Where a variable is unset, connections are direct.
	//
	// Under CGI a request can set HTTP_PROXY. As in net/http, a connection that
	// would use it then fails.
	FromEnvironment bool

	// NoProxy lists hosts to dial directly, in the syntax of NO_PROXY and in
	// addition to it. With a domain in [Policy.Cluster], an item may match either
	// spelling of a Service's name.
	NoProxy string

	// Mode says what the proxy is asked for. The default keeps every guarantee.
	Mode ProxyMode

	// TLS configures the connection to an https proxy. nil trusts the system's roots.
	TLS *tls.Config
}

// A ProxyMode says whether a proxy is asked for an address or for a name.
type ProxyMode uint8

const (
	// ProxyByAddress resolves and checks the target locally, and asks the proxy
	// for a tunnel to a permitted address, also for plain HTTP. DNS rebinding
	// fails as it does without a proxy.
	ProxyByAddress ProxyMode = iota

	// InsecureProxySendName resolves and checks the target locally, and then sends
	// its name, for a proxy whose rules go by name. Every address must be
	// permitted, and none local to this machine. Plain HTTP is forwarded, not tunneled.
	//
	// It loses the protection against DNS rebinding: the proxy resolves again, and
	// may get another answer. Prefer [ProxyByAddress], or have the proxy refuse
	// internal addresses.
	InsecureProxySendName

	// InsecureProxyResolves sends the name without resolving it, for a pod that
	// has no outside DNS. An IP address is checked in full, and a name only against
	// name entries and ports. Plain HTTP is forwarded, not tunneled.
	//
	// It loses every rule on what a name resolves to: classes, NamesWithin and
	// the address entries of Deny. Under PublicOnly, any name reaches whatever
	// the proxy does. Prefer [ProxyByAddress], or have the proxy refuse internal
	// addresses.
	InsecureProxyResolves
)

// A ProxyError is a proxy's own refusal to connect, as opposed to a refusal by
// the policy or a response from the target.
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
	router, err := p.router()
	if err != nil {
		return nil, err
	}
	return router.Addresses(), nil
}

// router validates and parses p.
func (p *Proxy) router() (*proxydial.Router, error) {
	url := strings.TrimSpace(p.URL)
	settings := proxydial.Settings{HTTPProxy: url, HTTPSProxy: url}
	switch {
	case p.FromEnvironment == (p.URL != ""):
		return nil, errors.New("netutil: set exactly one of Proxy.URL and Proxy.FromEnvironment")
	case p.Mode > InsecureProxyResolves:
		return nil, fmt.Errorf("netutil: Proxy.Mode %d is not a mode", p.Mode)
	case p.FromEnvironment:
		settings = proxydial.FromEnvironment()
	}
	settings.NoProxy += "," + p.NoProxy

	router, err := proxydial.NewRouter(settings, p.TLS)
	switch {
	case err == nil:
		return router, nil
	case p.FromEnvironment:
		return nil, fmt.Errorf("netutil: %w", err)
	}
	return nil, fmt.Errorf("netutil: Proxy.URL: %w", errors.Unwrap(err)) // without the variable's name
}
