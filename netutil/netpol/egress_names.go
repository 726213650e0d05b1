package netpol

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// An unresolvedName is a name entry of Allow for which Backends do not say
// where it leads, or say so only for some of its names.
type unresolvedName struct {
	entry      allowlist.Entry
	ports      portSet // those of its ports that the Dialer may connect to directly
	hasBackend bool    // it is a wildcard that matches some Backends
}

// openNameEntries opens what the name entries of Allow need besides their Backends, and
// reports the names for which no rule can be written.
func (ec *egressCompiler) openNameEntries() {
	names, backends := ec.unresolvedNames(ec.proxy.directPorts)
	if ec.format == formatCilium {
		ec.openFQDNs(names)
	} else {
		ec.openNames(names, backends, allAddrs)
	}

	// Any other name goes through the proxy, unless it resolves to an address that bypasses it.
	missingBefore := len(ec.missing.Entries)
	for _, bypass := range ec.proxy.directAddrs {
		names, backends := ec.unresolvedNames(func(name namePattern, ports portSet) portSet {
			return ports.intersect(portSet{bypass.ports}).minus(ec.proxy.directPorts(name, ports))
		})
		ec.openNames(names, backends, bypass.addrs)
	}
	if len(ec.missing.Entries) > missingBefore {
		ec.missing.bypassesProxy = true
	}
}

// unresolvedNames returns the name entries that need more than their Backends,
// and the Backends that any name entry matches. selectPorts says which of an
// entry's ports count.
func (ec *egressCompiler) unresolvedNames(selectPorts func(namePattern, portSet) portSet) (names []unresolvedName, matched []*backend) {
	for e := range ec.policy.Allow.All() {
		pattern := patternOf(e)
		if e.Name() == "" || pattern == (namePattern{name: "localhost"}) {
			continue
		}
		ports := selectPorts(pattern, ec.deny.names.notCovering(pattern, portSet{portsOf(e)}))
		if len(ports) == 0 {
			continue
		}
		backends := ec.index.matching(e, ports, ec.protocols)
		matched = append(matched, backends...)
		if len(backends) == 0 || e.Wildcard() {
			names = append(names, unresolvedName{e, ports, len(backends) > 0})
		}
	}
	return names, matched
}

// openNames opens the part of NamesWithin that lies in addrs for names. Without
// NamesWithin, it reports the names that would reach more than the posture does.
func (ec *egressCompiler) openNames(names []unresolvedName, matched []*backend, addrs addrSet) {
	if ec.policy.NamesWithin != nil {
		ec.openNamesWithin(names, clusterIPsOf(matched), addrs)
		return
	}
	for _, name := range ec.beyondPosture(names, addrs) {
		if !name.hasBackend {
			ec.needsBackend(name.entry)
		}
	}
}

// beyondPosture returns the names that may lead to a part of addrs, or to a
// port, that the posture does not open anyway.
func (ec *egressCompiler) beyondPosture(names []unresolvedName, addrs addrSet) []unresolvedName {
	classes := ec.policy.Posture.Named & ec.classesIn(addrs) &^ netutil.Loopback
	if classes == 0 {
		return nil
	}
	unlistedPorts := ec.unlistedPorts()
	return filter(names, func(name unresolvedName) bool {
		return classes&^ec.policy.Posture.Unlisted != 0 || len(name.ports.minus(unlistedPorts)) > 0
	})
}

// openNamesWithin opens the part of NamesWithin that lies in addrs, on the ports of names.
// backendIPs are the ClusterIPs that name entries are known to lead to.
//
// A range of ClusterIPs in NamesWithin opens nothing. It does not say which Service
// a name leads to, and opening every Service would be far more than the admin meant.
func (ec *egressCompiler) openNamesWithin(names []unresolvedName, backendIPs, addrs addrSet) {
	var wanted []portRange
	for _, name := range names {
		wanted = append(wanted, name.ports...)
	}
	namePorts := newPortSet(wanted...)

	var openedPorts, serviceRangePorts portSet
	byPorts := map[portRange][]allowlist.Entry{}
	for e := range ec.policy.NamesWithin.All() {
		if len(namePorts.overlapping(portsOf(e))) == 0 {
			continue
		}
		if !ec.isServiceAddr(e) {
			byPorts[portsOf(e)] = append(byPorts[portsOf(e)], e)
			openedPorts.add(portsOf(e))
			ec.usesNamesWithin = ec.usesNamesWithin || addrs.overlapsRange(rangeOf(e))
			continue
		}
		ports := namePorts.intersect(portSet{portsOf(e)})
		if !addrs.overlapsRange(rangeOf(e)) || ec.deny.coversAddrs(e, ports) {
			continue
		}
		hasBackend := false
		if isSingleAddr(e) {
			hasBackend = ec.openClusterIP(e, ports)
			openedPorts.add(portsOf(e))
		} else {
			serviceRangePorts.add(portsOf(e))
		}
		if !hasBackend && !backendIPs.overlapsRange(rangeOf(e)) {
			ec.needsBackend(e)
		}
	}
	ec.openEntries(byPorts, namesWithinGrant, addrs, namePorts)
	ec.reportServiceNames(names, openedPorts, serviceRangePorts)
}

// reportServiceNames reports the names without a Backend that can only lead to a
// range of ClusterIPs: they look like a Service's, or nothing else is open on their ports.
func (ec *egressCompiler) reportServiceNames(names []unresolvedName, openedPorts, serviceRangePorts portSet) {
	for _, name := range names {
		leadsToService := strings.Contains(name.entry.Name()+".", ".svc.") || !name.ports.overlaps(openedPorts)
		if !name.hasBackend && leadsToService && name.ports.overlaps(serviceRangePorts) {
			ec.needsBackend(name.entry)
		}
	}
}

// openClusterIP opens the Backends of an entry of NamesWithin that is one
// ClusterIP, and reports whether it has any.
func (ec *egressCompiler) openClusterIP(e allowlist.Entry, ports portSet) bool {
	backends := ec.index.matching(e, ports, ec.protocols)
	for _, b := range backends {
		if !ec.policy.Deny.MatchAddr(netip.AddrPortFrom(rangeOf(e).From(), b.Port)) {
			ec.openTarget(b, ec.withoutDenied(b.Target))
		}
	}
	return len(backends) > 0
}

// clusterIPsOf returns the addresses at which backends may be dialed. That is any
// address if one of them has pods, but no known ClusterIP.
func clusterIPsOf(backends []*backend) addrSet {
	var addrs []netip.Addr
	for _, b := range backends {
		if len(b.ClusterIPs) == 0 && len(b.Target.Selector) > 0 {
			return allAddrs
		}
		addrs = append(addrs, b.ClusterIPs...)
	}
	return singleAddrs(slices.Compact(addrs)...)
}
