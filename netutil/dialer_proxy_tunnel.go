package netutil

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/internal/happyeyeballs"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
)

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
		if addrs, err = d.callResolver(ctx, "tcp", scoped.lookupName(proxy, nil), proxy.Port); err != nil {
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
