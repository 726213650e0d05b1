package netpol

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// A listedName is a name entry of Allow.
type listedName struct {
	entry      allowlist.Entry
	ports      portset.Set // on which Deny leaves some name of it
	direct     portset.Set // the part of ports on which one is dialed without the proxy, whatever it resolves to
	hasBackend bool        // it is a wildcard that matches some Backends
}

// loadNames asks the model for the ports of each name entry of Allow.
func (ec *egressCompiler) loadNames() (err error) {
	noProxy := netutil.Policy{Allow: ec.proxy.noProxy, Cluster: ec.policy.Cluster}
	ec.model = policymodel.New(&ec.policy, &noProxy)
	if ec.regions, err = ec.model.Names(); err != nil {
		return err
	}
	isListed := func(r *policymodel.Rule) bool { return r.In[0] && r.List == policymodel.Allow && r.Entry.Name() != "" }

	byRule := map[*policymodel.Rule]listedName{}
	for _, region := range ec.regions {
		for cut := range ec.model.Cuts(region) {
			var listed, direct portset.Set
			for _, ports := range cut.Ports {
				if ec.model.Probes[0].Level(cut.View, region, ports.First) < policymodel.Listed {
					continue
				}
				listed.Add(ports)
				if !ec.proxy.carriesNames || ec.model.Probes[1].Level(cut.View, region, ports.First) >= policymodel.Listed {
					direct.Add(ports)
				}
			}
			for _, r := range filter(cut.Rules, isListed) {
				name := byRule[r]
				name.ports.Add(listed.Intersect(portset.Set{r.Ports})...)
				name.direct.Add(direct.Intersect(portset.Set{r.Ports})...)
				byRule[r] = name
			}
		}
	}
	for _, r := range ec.model.Views[0].Rules {
		if name := byRule[r]; len(name.ports) > 0 && policymodel.PatternOf(r.Entry) != "localhost" {
			name.entry = r.Entry
			ec.names = append(ec.names, name)
		}
	}
	return nil
}

// openNameEntries opens what the name entries of Allow need besides their Backends, and
// reports the names for which no rule can be written.
func (ec *egressCompiler) openNameEntries() {
	names, backends := ec.unresolvedNames(func(name listedName) portset.Set { return name.direct })
	if ec.format == formatCilium {
		ec.openFQDNs(names)
	} else {
		ec.openNames(names, backends, policymodel.AllAddrs)
	}

	// Any other name goes through the proxy, unless it resolves to an address that bypasses it.
	missingBefore := len(ec.missing.Entries)
	for _, bypass := range ec.proxy.directAddrs {
		names, backends := ec.unresolvedNames(func(name listedName) portset.Set {
			return name.ports.Intersect(portset.Set{bypass.Ports}).Minus(name.direct)
		})
		ec.openNames(names, backends, bypass.Addrs)
	}
	if len(ec.missing.Entries) > missingBefore {
		ec.missing.bypassesProxy = true
	}
}

// unresolvedNames returns the name entries that need more than their Backends,
// and the Backends that any name entry matches. selectPorts says which of an
// entry's ports count.
func (ec *egressCompiler) unresolvedNames(selectPorts func(listedName) portset.Set) (names []listedName, matched []*backend) {
	for _, name := range ec.names {
		if name.ports = selectPorts(name); len(name.ports) == 0 {
			continue
		}
		backends := ec.index.matching(name.entry, name.ports, ec.protocols)
		matched, name.hasBackend = append(matched, backends...), len(backends) > 0
		if !name.hasBackend || isWildcard(name.entry) {
			names = append(names, name)
		}
	}
	return names, matched
}

// openNames opens the part of NamesWithin that lies in addrs for names. Without
// NamesWithin, it reports the names that would reach more than the posture does.
func (ec *egressCompiler) openNames(names []listedName, matched []*backend, addrs policymodel.AddrSet) {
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
// port, that the posture does not open anyway. The policy has no NamesWithin.
func (ec *egressCompiler) beyondPosture(names []listedName, addrs policymodel.AddrSet) []listedName {
	reached := ec.sets.Named()[0].Addrs.Intersect(addrs).Minus(insidePod).Minus(ec.sets.AlwaysDenied())
	if len(reached) == 0 {
		return nil
	}
	var open portset.Set
	for unlisted, ports := range ec.sets.Unlisted() {
		if len(reached.Minus(unlisted)) == 0 {
			open.Add(ports...)
		}
	}
	return filter(names, func(name listedName) bool { return len(name.ports.Minus(open)) > 0 })
}

// openNamesWithin opens the part of NamesWithin that lies in addrs, on the ports of names.
// backendIPs are the ClusterIPs that name entries are known to lead to.
//
// A range of ClusterIPs in NamesWithin opens nothing. It does not say which Service
// a name leads to, and opening every Service would be far more than the admin meant.
func (ec *egressCompiler) openNamesWithin(names []listedName, backendIPs, addrs policymodel.AddrSet) {
	var wanted []portset.Range
	for _, name := range names {
		wanted = append(wanted, name.ports...)
	}
	namePorts := portset.New(wanted...)

	var openedPorts, serviceRangePorts portset.Set
	var entries []allowlist.Entry
	for e := range ec.policy.NamesWithin.All() {
		if !namePorts.Overlaps(portsOf(e)) {
			continue
		}
		if !ec.isServiceAddr(e) {
			entries = append(entries, e)
			openedPorts.Add(portsOf(e))
			ec.usesNamesWithin = ec.usesNamesWithin || addrs.OverlapsRange(rangeOf(e))
			continue
		}
		ports := namePorts.Intersect(portset.Set{portsOf(e)})
		if !addrs.OverlapsRange(rangeOf(e)) || ec.deniesAll(e, ports) {
			continue
		}
		hasBackend := false
		if isSingleAddr(e) {
			hasBackend = ec.openClusterIP(e, ports)
			openedPorts.Add(portsOf(e))
		} else {
			serviceRangePorts.Add(portsOf(e))
		}
		if !hasBackend && !backendIPs.OverlapsRange(rangeOf(e)) {
			ec.needsBackend(e)
		}
	}
	ec.openEntries(entries, ec.sets.Within, addrs, namePorts)
	ec.reportServiceNames(names, openedPorts, serviceRangePorts)
}

// reportServiceNames reports the names without a Backend that can only lead to a
// range of ClusterIPs: they look like a Service's, or nothing else is open on their ports.
func (ec *egressCompiler) reportServiceNames(names []listedName, openedPorts, serviceRangePorts portset.Set) {
	for _, name := range names {
		leadsToService := strings.Contains(name.entry.Name()+".", ".svc.") || len(name.ports.Intersect(openedPorts)) == 0
		if !name.hasBackend && leadsToService && len(name.ports.Intersect(serviceRangePorts)) > 0 {
			ec.needsBackend(name.entry)
		}
	}
}

// openClusterIP opens the Backends of an entry of NamesWithin that is one
// ClusterIP, and reports whether it has any.
func (ec *egressCompiler) openClusterIP(e allowlist.Entry, ports portset.Set) bool {
	backends := ec.index.matching(e, ports, ec.protocols)
	for _, b := range backends {
		if !ec.deniesAll(e, portset.Of(b.Port)) {
			ec.openTarget(b, ec.withoutDenied(b.Target))
		}
	}
	return len(backends) > 0
}

// clusterIPsOf returns the addresses at which backends may be dialed. That is any
// address if one of them has pods, but no known ClusterIP.
func clusterIPsOf(backends []*backend) policymodel.AddrSet {
	var addrs []netip.Addr
	for _, b := range backends {
		if len(b.ClusterIPs) == 0 && len(b.Target.Selector) > 0 {
			return policymodel.AllAddrs
		}
		addrs = append(addrs, b.ClusterIPs...)
	}
	return policymodel.SingleAddrs(slices.Compact(addrs)...)
}

func isWildcard(e allowlist.Entry) bool { return strings.Contains(policymodel.PatternOf(e), "*") }
