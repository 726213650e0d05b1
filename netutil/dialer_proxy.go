package netutil

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/happyeyeballs"
	"github.com/dialfence/dialfence/internal/host"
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

// A tenantProxy is a proxy that was given to Via.
type tenantProxy struct {
	server *proxydial.Server
	behind *tenantProxy // an earlier one through which it is reached, or nil
}

var (
	errUDPVia      = errors.New("UDP cannot go through a proxy")
	errUnresolved  = errors.New("only the tenant's proxy knows the name's address, which the policy must now check")
	errLocalTarget = errors.New("a loopback or link-local address cannot be reached through a tenant's proxy")
)

// Via returns a Dialer that goes through a proxy that a tenant chose. proxyURL
// is written as [Proxy.URL] is. config is for an https proxy, and may be nil.
// A malformed URL is [ErrInvalidTarget]. No error quotes the URL.
//
// Each dial checks the proxy as it does any destination, and reaches it the way
// that d would: through [Options.Proxy], if there is one. It checks the target
// too, and asks the proxy for a tunnel to a permitted address, or as
// [Options.TenantProxyMode] says. Under [Unrestricted] with no Deny or Restrict, a
// name that does not resolve here is left to the proxy. A change of policy closes
// the connection if it refuses either.
//
// The Dialer never connects to a target directly. NO_PROXY does not apply to
// the target, UDP is [ErrInvalidTarget], and a loopback or link-local address is
// [ErrDenied]. [Dialer.Scope] keeps the proxy.
func (d *Dialer) Via(proxyURL string, config *tls.Config) (*Dialer, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	if u, err := url.Parse(proxyURL); err == nil && u.Host != "" && d.unenforced() {
		proxyURL = (&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}).String() // net/http ignores the rest
	}
	server, err := proxydial.ParseServer(proxyURL, config)
	if err != nil {
		return nil, d.Redact(viaError(invalidTarget(err)))
	}
	derived := *d
	derived.via = &tenantProxy{server, d.via}
	return &derived, nil
}

// withoutVia returns the Dialer that reaches d's proxy.
func (d *Dialer) withoutVia() *Dialer {
	derived := *d
	derived.via = d.via.behind
	return &derived
}

// viaError says that err, which may be nil, is about the proxy and not the target.
func viaError(err error) error {
	if err == nil {
		return nil
	}
	// The mark keeps the error a net.Error, as that of any other failed lookup is.
	return failure.Mark(failure.KindOf(err), fmt.Errorf("the tenant's proxy: %w", err))
}

// proxyTo returns the proxy that target is reached through, or nil.
func (d *Dialer) proxyTo(network string, use proxydial.Use, target host.Target) (*proxydial.Server, error) {
	switch {
	case d.via != nil:
		return d.via.server, nil
	case d.shared.router == nil || !strings.HasPrefix(network, "tcp"):
		return nil, nil
	}
	return d.shared.router.ForTarget(use, target, d.currentPolicy().policy.Cluster.Domain)
}

// proxyMode returns the mode of that proxy.
func (d *Dialer) proxyMode() ProxyMode {
	if d.via != nil {
		return d.shared.opts.TenantProxyMode
	}
	return d.shared.proxyMode
}

// chooseRoute finds out whether the dial goes through a tenant's proxy, which
// it then prechecks, and whether its proxy is given the target's name.
func (p *dialPlan) chooseRoute(ctx context.Context) error {
	server, err := p.dialer.proxyTo(p.network, p.use, p.target)
	if p.dialer.proxyMode() != ProxyByAddress && !p.byAddress {
		p.nameProxy = server
	}
	if p.dialer.via != nil {
		p.via = &dialPlan{dialer: p.dialer.withoutVia(), network: "tcp", target: server.Target}
		return viaError(p.via.precheck(ctx))
	}
	return err
}

// proxyResolves reports whether the target is a name that only the proxy resolves.
func (p *dialPlan) proxyResolves() bool {
	return p.nameProxy != nil && (p.dialer.proxyMode() == InsecureProxyResolves || p.unknownHere) && p.target.Name != ""
}

// ignoresAddresses reports whether d would permit a name whatever it resolves to.
func (d *Dialer) ignoresAddresses(s *ScopedPolicy) bool {
	return s.rules().Posture == Unrestricted() && s.rules().Deny.IsZero() && d.hooks.restrict == nil
}

// checkNameProxy applies the stricter rule for a proxy that is given a name: it
// may pick any of the name's addresses, so all must be safe.
func (p *dialPlan) checkNameProxy() error {
	if p.nameProxy == nil {
		return nil
	}
	if p.refusal != nil {
		return p.refusal
	}
	for _, permit := range p.permitted {
		if addr := permit.Addr.Addr(); !p.nameProxy.Reaches(addr) {
			err := fmt.Errorf("%s is at %s, which would be another machine at the proxy; add it to NO_PROXY", p.target, addr)
			return failure.Mark(failure.Unreachable.If(p.disclosable(1)), err)
		}
	}
	return nil
}

// proxyFor returns the proxy to ask for a permitted address, or nil to connect
// directly. NO_PROXY may match the name or the address.
func (p *dialPlan) proxyFor(dest conntrack.Destination) *proxydial.Server {
	if via := p.dialer.via; via != nil {
		return via.server
	}
	target := host.Target{Host: host.Host{Name: dest.Name}, Port: dest.Addr.Port()}
	if dest.Name == "" {
		target.Addr = dest.Addr.Addr()
	}
	server, _ := p.dialer.proxyTo(p.network, p.use, target) // chooseRoute has reported any error
	if server == nil || !p.dialer.shared.router.Carries(server, dest.Addr) {
		return nil
	}
	return server
}

// A proxyConnector opens the connections of one dial to its proxy.
type proxyConnector struct {
	plan    *dialPlan
	server  *proxydial.Server
	connect happyeyeballs.Attempt
}

func (p *dialPlan) newProxyConnector(server *proxydial.Server) *proxyConnector {
	prepare := func(ctx context.Context) ([]happyeyeballs.Attempt, error) {
		return p.dialer.adminProxyAttempts(ctx, server.Target)
	}
	if p.via != nil {
		attempts := p.via.attempts()
		prepare = func(context.Context) ([]happyeyeballs.Attempt, error) { return attempts, nil }
	}
	return &proxyConnector{p, server, happyeyeballs.RaceOnce(prepare, errorPriority)}
}

// adminProxyAttempts resolves a server of Options.Proxy. The admin chose it, so it is not checked.
func (d *Dialer) adminProxyAttempts(ctx context.Context, proxy host.Target) ([]happyeyeballs.Attempt, error) {
	addrs := []netip.AddrPort{netip.AddrPortFrom(proxy.Addr, proxy.Port)}
	if proxy.Name != "" {
		// The proxy's name is completed with the cluster's domain. A trailing dot in Allow
		// does not apply to it, because the lists are about targets.
		cluster := Policy{Cluster: d.currentPolicy().policy.Cluster}
		scoped := cluster.Scope("")
		var err error
		if addrs, err = d.shared.opts.lookup(ctx, "tcp", scoped.lookupName(proxy, nil), proxy.Port); err != nil {
			return nil, err
		}
	}
	var attempts []happyeyeballs.Attempt
	for _, addr := range happyeyeballs.Interleave(addrs, func(a netip.AddrPort) bool { return a.Addr().Is4() }) {
		attempts = append(attempts, d.direct("tcp", addr))
	}
	return attempts, nil
}

// open returns a connection to the proxy itself.
func (c *proxyConnector) open(ctx context.Context) (net.Conn, error) {
	return c.server.Open(ctx, c.connect)
}

// tunnelTo returns the attempt to reach address through the proxy.
func (c *proxyConnector) tunnelTo(address string) happyeyeballs.Attempt {
	return func(ctx context.Context) (net.Conn, error) {
		header, err := c.plan.dialer.proxyConnectHeader(ctx, c.server, address)
		if err != nil {
			return nil, fmt.Errorf("GetProxyConnectHeader: %w", err)
		}
		conn, err := c.open(ctx)
		if err != nil {
			return nil, err
		}
		if err := c.server.Tunnel(ctx, conn, address, header); err != nil {
			return nil, fmt.Errorf("tunnel to %s through proxy %s: %w", address, c.server.Target, c.explain(err, address))
		}
		return conn, nil
	}
}

// explain turns a proxy's refusal into a ProxyError. Many proxies refuse CONNECT
// to every port but 443, so for those ports it adds the remedy.
func (c *proxyConnector) explain(err error, address string) error {
	status, refused := errors.AsType[proxydial.StatusError](err)
	if !refused {
		return err
	}
	err = &ProxyError{StatusCode: int(status)}
	port := address[strings.LastIndexByte(address, ':')+1:]
	if c.server.SOCKS || port == "443" || status != http.StatusForbidden && status != http.StatusMethodNotAllowed {
		return err
	}

	remedy := fmt.Sprintf(`permit CONNECT to port %s at the proxy (in Squid, "acl SSL_ports port %[1]s")`, port)
	if c.plan.via == nil {
		remedy += ", or add the host to NO_PROXY"
		if port == "80" && c.plan.nameProxy == nil {
			remedy += ", or set Proxy.Mode to InsecureProxySendName, which forwards plain HTTP without a tunnel"
		}
	}
	return fmt.Errorf("%w; if it allows tunnels only to port 443, %s", err, remedy)
}
