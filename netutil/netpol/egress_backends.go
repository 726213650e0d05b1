package netpol

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/dialfence/dialfence/netutil"
)

// openPermittedBackends opens the Target of each Backend that the Dialer would connect to.
func (ec *egressCompiler) openPermittedBackends() {
	for _, b := range ec.index.all {
		if !slices.Contains(ec.protocols, b.Protocol) {
			continue
		}
		permitted := func(addr netip.Addr) bool { return ec.permitsAddrOf(b, addr) }
		if len(b.ClusterIPs) > 0 {
			if slices.ContainsFunc(b.ClusterIPs, permitted) {
				ec.openTarget(b, ec.withoutDenied(b.Target))
			}
			continue
		}

		// Without a ClusterIP, the Dialer connects to the endpoints or the pods themselves.
		target := b.Target
		target.Endpoints = filter(target.Endpoints, permitted)
		if !ec.listsNameOf(b) {
			target.Selector = nil
		}
		ec.openTarget(b, ec.withoutDenied(target))
	}
}

// permitsAddrOf reports whether the policy permits addr, as a literal or under one of b's names.
func (ec *egressCompiler) permitsAddrOf(b *backend, addr netip.Addr) bool {
	permitsAs := func(name string) bool { return ec.policy.Decide(name, netip.AddrPortFrom(addr, b.Port)).Allowed }
	return permitsAs("") || slices.ContainsFunc(b.Names, permitsAs)
}

// listsNameOf reports whether the policy lists one of b's names, and does not refuse it.
func (ec *egressCompiler) listsNameOf(b *backend) bool {
	return slices.ContainsFunc(b.Names, func(name string) bool {
		return ec.policy.Allow.MatchHost(name, b.Port) && ec.policy.Check(net.JoinHostPort(name, strconv.Itoa(int(b.Port)))) == nil
	})
}

// withoutDenied returns t without the endpoints that are in Deny or are Metadata addresses.
func (ec *egressCompiler) withoutDenied(t Target) Target {
	// Decide also recognises the NAT64 forms of both.
	onlyDeny := netutil.Policy{Posture: netutil.Unrestricted(), Deny: ec.policy.Deny, NAT64: ec.policy.NAT64}
	t.Endpoints = filter(t.Endpoints, func(addr netip.Addr) bool {
		d := onlyDeny.Decide("", netip.AddrPortFrom(addr, uint16(t.Port.IntVal)))
		return d.Allowed && d.Class != netutil.Metadata
	})
	return t
}

// openTarget opens t, which is b's Target or a part of it.
func (ec *egressCompiler) openTarget(b *backend, t Target) {
	if len(t.Selector)+len(t.Endpoints) == 0 {
		return
	}
	*b.used = true
	ec.opensHeadless = ec.opensHeadless || b.Headless
	ec.endpoints = append(ec.endpoints, t.Endpoints...)
	ec.rules.addTarget(t, b.Protocol)
	if len(ec.opts.MeshPorts) > 0 && slices.Contains(tcp, b.Protocol) {
		pods := peers{namespace: t.Namespace, podLabels: t.Selector}
		ec.rules.addPorts(ec.rules.ruleFor(pods), portSetOf(ec.opts.MeshPorts...), tcp)
	}
}

// filter returns a new slice with the elements of s that keep accepts.
func filter[T any](s []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(s), func(v T) bool { return !keep(v) })
}
