package netpol

import (
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// A grant is the addresses that the posture or some entries permit, before NAT64
// and Deny are applied.
type grant struct {
	// addrs are permitted, and so are the NAT64 addresses that translate to them.
	addrs addrSet
	// ifReserved is permitted where a NAT64 prefix leaves an address untranslated,
	// and so makes it Reserved.
	ifReserved addrSet
}

// allowGrant returns the grant of entries of Allow. Only an entry for one single
// address opens a Metadata address.
func allowGrant(entries []allowlist.Entry) grant {
	g := namesWithinGrant(entries)
	var singles []allowlist.Entry
	for _, e := range entries {
		if isSingleAddr(e) {
			singles = append(singles, e)
		}
	}
	g.addrs = g.addrs.union(entrySet(singles...))
	return g
}

// namesWithinGrant returns the grant of entries of NamesWithin, which never open a Metadata address.
func namesWithinGrant(entries []allowlist.Entry) grant {
	listed := entrySet(entries...)
	return grant{addrs: listed.minus(metadata), ifReserved: listed}
}

func (ec *egressCompiler) classGrant(classes netutil.Class) grant {
	g := grant{addrs: prefixSet(ec.policy.ClassPrefixes(classes)...)}
	if classes&netutil.Reserved != 0 {
		g.ifReserved = allAddrs
	}
	return g
}

// openPosture opens the addresses that need no entry.
func (ec *egressCompiler) openPosture() {
	ec.openAddrs(ec.nat64.permittedDestinations(ec.classGrant(ec.policy.Posture.Unlisted)), ec.unlistedPorts())
}

func (ec *egressCompiler) unlistedPorts() portSet {
	if len(ec.policy.UnlistedPorts) == 0 {
		return portSet{allPorts}
	}
	return portSetOf(ec.policy.UnlistedPorts...)
}

// openAddressEntries opens the address entries of Allow. An entry for Service
// addresses gets no block, since no packet would match it, and needs a Backend.
func (ec *egressCompiler) openAddressEntries() {
	byPorts := map[portRange][]allowlist.Entry{}
	for e := range ec.policy.Allow.All() {
		ports := portSet{portsOf(e)}
		switch {
		case e.Name() != "":
		case !ec.isServiceAddr(e):
			byPorts[portsOf(e)] = append(byPorts[portsOf(e)], e)
		case len(ec.index.matching(e, ports, ec.protocols)) == 0 && !ec.deny.coversAddrs(e, ports):
			ec.needsBackend(e)
		}
	}
	ec.openEntries(byPorts, allowGrant, allAddrs, portSet{allPorts})
}

// openEntries opens address entries on their ports, but nothing outside of
// withinAddrs and withinPorts.
func (ec *egressCompiler) openEntries(byPorts map[portRange][]allowlist.Entry, grantOf func([]allowlist.Entry) grant, withinAddrs addrSet, withinPorts portSet) {
	// Ports that have the same addresses are grouped, so that Deny is subtracted once for all of them.
	type group struct {
		addrs addrSet
		ports []portRange
	}
	var groups []*group
	byAddrs := map[string]*group{}
	for ports, entries := range inPortOrder(byPorts) {
		addrs := ec.nat64.permittedDestinations(grantOf(entries)).intersect(withinAddrs)
		key := addrs.key()
		if byAddrs[key] == nil {
			byAddrs[key] = &group{addrs: addrs}
			groups = append(groups, byAddrs[key])
		}
		byAddrs[key].ports = append(byAddrs[key].ports, ports)
	}
	for _, g := range groups {
		ec.openAddrs(g.addrs, newPortSet(g.ports...).intersect(withinPorts))
	}
}

// openAddrs opens what Deny leaves of addrs on each of ports.
func (ec *egressCompiler) openAddrs(addrs addrSet, ports portSet) {
	if ec.rules.tooLarge() {
		return
	}
	rules := map[*remainder]*rule{}
	for left, leftPorts := range ec.deny.subtract(addrs, ports) {
		if _, ok := rules[left]; !ok {
			rules[left] = ec.rules.ruleFor(peers{blocks: ipBlocks(left.addrs)})
			ec.opened = append(ec.opened, left.addrs...)
		}
		ec.rules.addPorts(rules[left], leftPorts, ec.protocols)
		if ec.rules.tooLarge() {
			return
		}
	}
}

// openMeshPortsOfAddrs opens Options.MeshPorts on the permitted addresses that may be pods.
func (ec *egressCompiler) openMeshPortsOfAddrs() {
	if len(ec.opts.MeshPorts) > 0 {
		inCluster := newAddrSet(ec.opened...).intersect(ec.clusterRanges())
		ec.rules.addPorts(ec.rules.ruleFor(peers{blocks: ipBlocks(inCluster)}), portSetOf(ec.opts.MeshPorts...), tcp)
	}
}
