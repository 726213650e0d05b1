package netutil

import (
	"context"
	"net"
	"net/netip"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/proxydial"
)

// DialAddrs is [Dialer.DialContext] for a caller that already has the addresses
// of host. They are checked as if host had resolved to them, and there is no
// lookup. host is "" for addresses given literally. With no address, the error
// is [ErrDenied]. A proxy is always asked for the address, whatever its mode.
func (d *Dialer) DialAddrs(ctx context.Context, network, host string, addrs []netip.AddrPort) (net.Conn, error) {
	conn, err := d.dialAddrs(ctx, network, host, addrs)
	return conn, d.Redact(err)
}

func (d *Dialer) dialAddrs(ctx context.Context, network, name string, addrs []netip.AddrPort) (net.Conn, error) {
	if err := d.validateNetwork(network); err != nil {
		return nil, err
	}
	h, err := parseOptionalHost(name)
	if err != nil {
		return nil, err
	}
	ctx, use := proxydial.TakeUse(ctx)
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()

	if addrs = usableAddrs(network, addrs); len(addrs) == 0 {
		refusal := Decision{Host: h.Name, Scope: d.scope}
		d.observe(ctx, refusal, func(*ScopedPolicy) Decision { return refusal })
		return nil, &DeniedError{Decision: refusal, advice: "give one that network " + network + " can reach"}
	}
	plan := &dialPlan{dialer: d, network: network, use: use, target: host.Target{Host: h}, byAddress: true}
	if err := plan.checkEach(ctx, addrs); err != nil {
		return nil, err
	}
	if err := plan.chooseRoute(ctx); err != nil {
		return nil, err
	}
	return d.countConn(func() (net.Conn, error) {
		if err := plan.resolve(ctx); err != nil { // only a tenant's proxy is left to resolve
			return nil, err
		}
		return plan.connect(ctx)
	})
}

// parseOptionalHost reads a host, and returns the zero Host for "".
func parseOptionalHost(s string) (host.Host, error) {
	if s == "" {
		return host.Host{}, nil
	}
	h, err := host.Parse(s)
	if err != nil {
		return host.Host{}, invalidText(s, err)
	}
	return h, nil
}
