package netutil

import (
	"context"
	"net"
	"net/http/httptrace"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/failure"
	"github.com/dialfence/dialfence/internal/happyeyeballs"
	"github.com/dialfence/dialfence/internal/host"
)

// lookup returns at least one address for the plan's name, or an error. If a
// proxy resolves the name, that address has only the port.
func (p *dialPlan) lookup(ctx context.Context) ([]netip.AddrPort, error) {
	if p.proxyResolves() {
		return []netip.AddrPort{netip.AddrPortFrom(netip.Addr{}, p.target.Port)}, nil
	}
	policy := p.dialer.currentPolicy()
	addrs, err := p.dialer.shared.opts.lookup(ctx, p.network, policy.lookupName(p.target, p.dialer.shared.policy.pod.search), p.target.Port)
	if err != nil && ctx.Err() == nil && p.via != nil && !p.byAddress && p.dialer.ignoresAddresses(&policy) {
		p.nameProxy, p.unknownHere = p.dialer.via.server, true
		return p.lookup(ctx)
	}
	if err != nil {
		return nil, p.dialer.markLookupFailure(ctx, p.target, err)
	}
	return addrs, nil
}

// lookupName returns the text that the Resolver is given for a target's name.
//
// A Service's name is given in full. Another listed name has a trailing dot if
// its entry has one, so that a tenant cannot choose whether the search list
// applies. An unlisted name stays as it was written, unless the search list would
// complete it to a name that Deny refuses.
func (s *ScopedPolicy) lookupName(t host.Target, search []string) string {
	p := s.rules()
	if _, full, ok := host.ServiceNames(t.Name, p.Cluster.Domain); ok {
		return full + "."
	}
	if s.listsName(t.Name, t.Port) {
		t.Rooted = p.Allow.Rooted(t.Name, t.Port) || s.grant.Rooted(t.Name, t.Port)
	} else if !t.Rooted && !p.Deny.IsZero() && !isLocalhost(t.Name) {
		t.Rooted = slices.ContainsFunc(search, func(suffix string) bool {
			_, denied := p.Deny.LookupClusterHost(t.Name+"."+suffix, p.denyDomain(), t.Port)
			return denied
		})
	}
	if t.Rooted {
		return t.Name + "."
	}
	return t.Name
}

// markLookupFailure records what a tenant may learn of err. It reads the policy
// again, since that may have changed during the lookup.
func (d *Dialer) markLookupFailure(ctx context.Context, target host.Target, err error) error {
	if refusal := d.checkTarget(ctx, target); refusal != nil {
		return refusal
	}
	s := d.currentPolicy()
	if s.listsName(target.Name, target.Port) {
		return failure.Mark(failure.Unreachable, err)
	}
	// A missing name must look like a Service that exists, or a tenant could list the Services.
	service := s.Decide(target.Name, netip.AddrPortFrom(d.shared.policy.pod.someService(), target.Port))
	if service.Reason == ReasonPosture {
		return failure.Mark(failure.ConnectionFailed, err)
	}
	return failure.Mark(failure.DestinationNotAllowed, err)
}

// lookup returns at least one address of name, or an error like that of net.Dialer.
func (o *Options) lookup(ctx context.Context, network, name string, port uint16) ([]netip.AddrPort, error) {
	if err := ctx.Err(); err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	answers, err := o.Resolver.LookupNetIP(withDNSTraceOnly(ctx), "ip"+family(network), name)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: happyeyeballs.WithContextError(ctx, err)}
	}
	addrs := make([]netip.AddrPort, len(answers))
	for i, answer := range answers {
		addrs[i] = netip.AddrPortFrom(answer, port)
	}
	if addrs = usableAddrs(network, addrs); len(addrs) == 0 {
		return nil, &net.OpError{Op: "dial", Net: network, Err: &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}}
	}
	return addrs, nil
}

// usableAddrs returns the addresses that network can reach, normalized and without duplicates.
func usableAddrs(network string, addrs []netip.AddrPort) []netip.AddrPort {
	usable := make([]netip.AddrPort, 0, len(addrs))
	seen := make(map[netip.AddrPort]bool)
	for _, addr := range addrs {
		addr = netip.AddrPortFrom(host.Normalize(addr.Addr()), addr.Port())
		if !seen[addr] && inFamily(network, addr.Addr()) {
			seen[addr] = true
			usable = append(usable, addr)
		}
	}
	return usable
}

// family returns "4", "6" or "" for a TCP or UDP network.
func family(network string) string { return network[len("tcp"):] }

// inFamily reports whether a network such as "tcp4" can reach addr.
func inFamily(network string, addr netip.Addr) bool {
	switch family(network) {
	case "4":
		return !addr.Is6()
	case "6":
		return !addr.Is4()
	}
	return true
}

// withDNSTraceOnly hides every httptrace hook in ctx but those for DNS, so that
// the resolver's own sockets do not fire the Connect hooks. net.Dialer does the same.
func withDNSTraceOnly(ctx context.Context) context.Context {
	trace := httptrace.ContextClientTrace(ctx)
	if trace == nil {
		return ctx
	}
	dnsOnly := &httptrace.ClientTrace{DNSStart: trace.DNSStart, DNSDone: trace.DNSDone}
	if dnsOnly.DNSStart == nil {
		dnsOnly.DNSStart = func(httptrace.DNSStartInfo) {} // without any hook, package net would find the old trace
	}
	// Adding the trace to ctx itself would combine it with the old one.
	return overlayContext{ctx, httptrace.WithClientTrace(context.Background(), dnsOnly)}
}

// An overlayContext is a Context in which the values of overlay come first.
type overlayContext struct {
	context.Context
	overlay context.Context
}

func (c overlayContext) Value(key any) any {
	if value := c.overlay.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}
