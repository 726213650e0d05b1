package netutil

import (
	"context"
	"fmt"
	"strings"

	"github.com/dialfence/dialfence/internal/conntrack"
	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// adminProxy returns the server of Options.Proxy that target is reached through, or nil.
func (d *Dialer) adminProxy(network string, use proxydial.Use, target host.Target) (*proxydial.Server, error) {
	if d.shared.router == nil || d.via != nil || !strings.HasPrefix(network, "tcp") {
		return nil, nil
	}
	return d.shared.router.ForTarget(use, target, d.currentPolicy().policy.Cluster.Domain)
}

// chooseRoute finds out whether the dial goes through a tenant's proxy, which
// it then prechecks, or through a proxy that is given the target's name.
func (p *dialPlan) chooseRoute(ctx context.Context) error {
	if via := p.dialer.via; via != nil {
		p.via = &dialPlan{dialer: p.dialer.withoutVia(), network: "tcp", target: via.server.Target}
		return viaError(p.via.precheck(ctx))
	}
	server, err := p.dialer.adminProxy(p.network, p.use, p.target)
	if p.dialer.shared.proxyMode != ProxyByAddress && !p.byAddress {
		p.nameProxy = server
	}
	return err
}

// proxyResolves reports whether the target is a name that only the proxy resolves.
func (p *dialPlan) proxyResolves() bool {
	return p.nameProxy != nil && p.dialer.shared.proxyMode == InsecureProxyResolves && p.target.Name != ""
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
	server, _ := p.dialer.adminProxy(p.network, p.use, target) // chooseRoute has reported any error
	if server == nil || !p.dialer.shared.router.Carries(server, dest.Addr) {
		return nil
	}
	return server
}
