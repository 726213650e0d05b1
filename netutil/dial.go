package netutil

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/route"
)

// DialContext connects to "host:port" on a TCP or UDP network, as
// net.Dialer.DialContext does, if the policy permits it.
//
// It checks the target, resolves a name once, and skips the refused answers;
// with none left the error is [ErrDenied]. It tries up to 64 permitted
// addresses, alternating between the families and starting the next when one
// fails or has been silent for 250 ms (RFC 8305).
//
// The connection has the methods of the *net.TCPConn or *net.UDPConn inside it.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	t, err := d.parse(network, address)
	if err != nil {
		return nil, err
	}
	ctx, use := d.takeUse(ctx)
	via := d.shared.proxies.choose(network, use, t)
	if via == nil && t.Name == "" {
		return d.dialLiteral(ctx, network, netip.AddrPortFrom(t.Addr, t.Port), address)
	}

	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	if via != nil && via.mode != ProxyByAddress {
		return d.dialByName(ctx, network, t, via, use)
	}
	v, err := d.resolve(ctx, network, t)
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, network, use, v)
}

// DialAddrs is [Dialer.DialContext] for a caller that already has the addresses
// of host: they are judged as its answers would be, and there is no lookup.
// host is "" for addresses given literally. With no address, the error is
// [ErrDenied]. A proxy is always asked for the address, whatever its mode.
func (d *Dialer) DialAddrs(ctx context.Context, network, host string, addrs []netip.AddrPort) (net.Conn, error) {
	if err := d.usable(network); err != nil {
		return nil, err
	}
	h, err := parseOptionalHost(host)
	if err != nil {
		return nil, err
	}
	if addrs = distinct(network, addrs); len(addrs) == 0 {
		refusal := Decision{Host: h.Name, Scope: d.scope}
		d.observe(ctx, refusal, func(*ScopedPolicy) Decision { return refusal })
		return nil, &DeniedError{Decision: refusal, advice: "give one that network " + network + " can reach"}
	}
	ctx, use := d.takeUse(ctx)
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()

	v, err := d.judge(ctx, h, addrs)
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, network, use, v)
}

// parseOptionalHost reads a host, and gives the zero Host for "".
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

// takeUse returns what the connection is for, and a context without that mark,
// so that a dial which the Resolver or Connect makes does not inherit it.
func (d *Dialer) takeUse(ctx context.Context) (context.Context, route.Use) {
	if d.shared.proxies == nil {
		return ctx, route.Stream
	}
	return route.With(ctx, route.Stream), route.From(ctx)
}

// dialLiteral connects directly to addr, parsed from text. With no lookup and no
// race, the timeout is that of its one attempt, which needs no timer of its own.
func (d *Dialer) dialLiteral(ctx context.Context, network string, addr netip.AddrPort, text string) (net.Conn, error) {
	timeout := d.shared.opts.Timeout
	if !d.shared.sharedTimer {
		var cancel context.CancelFunc
		ctx, cancel = d.withTimeout(ctx)
		defer cancel()
		timeout = 0
	}
	v, err := d.judge(ctx, host.Host{}, []netip.AddrPort{addr})
	if err != nil {
		return nil, err
	}
	if text[0] == '[' { // the parser accepts only one spelling of the others
		text = addr.String()
	}
	l, err := d.openLink(ctx, v.policy, v.permitted, timeout, func(ctx context.Context) (net.Conn, error) {
		return d.shared.opts.Connect(ctx, network, text)
	})
	return finish(l, v.permitted, withContextError(ctx, err))
}

// connect races the permitted addresses, each through its proxy if it has one.
func (d *Dialer) connect(ctx context.Context, network string, use route.Use, v verdicts) (net.Conn, error) {
	permits := interleave(v.permitted, func(p permit) bool { return p.addr.Addr().Is4() })
	l, tried, err := race(ctx, len(permits), func(ctx context.Context, i int) (*link, error) {
		return d.openLink(ctx, v.policy, permits[i:i+1], 0, func(ctx context.Context) (net.Conn, error) {
			if proxy := d.shared.proxies.chooseFor(network, use, &permits[i]); proxy != nil {
				return d.tunnel(ctx, proxy, permits[i].addr.String())
			}
			return d.shared.opts.Connect(ctx, network, permits[i].addr.String())
		})
	})
	return finish(l, permits[:max(tried, 1)], err)
}

// dialByName asks a proxy in one of the weaker modes for the target itself.
func (d *Dialer) dialByName(ctx context.Context, network string, t host.Target, via *proxyServer, use route.Use) (net.Conn, error) {
	var v verdicts
	var err error
	if via.mode == InsecureProxyResolves && t.Name != "" {
		v, err = d.judgeName(ctx, t)
	} else {
		v, err = d.resolve(ctx, network, t)
	}
	if err != nil {
		return nil, err
	}
	if v.refusal != nil {
		return nil, v.refusal // the proxy might pick the refused answer
	}
	for i := range v.permitted {
		if addr := v.permitted[i].addr.Addr(); !via.reaches(addr) {
			return finish(nil, v.permitted, fmt.Errorf("%s is at %s, which would be another machine at the proxy; add it to NO_PROXY", t, addr))
		}
	}

	t.Rooted = false
	l, err := d.openLink(ctx, v.policy, v.permitted, 0, func(ctx context.Context) (net.Conn, error) {
		if use == route.Forwarded {
			return d.dialProxy(ctx, via)
		}
		return d.tunnel(ctx, via, t.String())
	})
	return finish(l, v.permitted, withContextError(ctx, err))
}

// finish records on a connection or an error whether a tenant may learn about the addresses tried.
func finish(l *link, tried []permit, err error) (net.Conn, error) {
	disclosable := !slices.ContainsFunc(tried, func(p permit) bool { return !p.disclosable })
	if err != nil {
		return nil, &failure.Error{Kind: failure.Unreachable.If(disclosable), Err: err}
	}
	return wrap(l, failure.Mark{Disclosable: disclosable}), nil
}
