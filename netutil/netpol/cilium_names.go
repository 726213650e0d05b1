package netpol

import (
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// openFQDNs gives each name outside the cluster a toFQDNs rule. A name inside it needs a Backend.
func (ec *egressCompiler) openFQDNs(names []unresolvedName) {
	ports := portSet{allPorts}
	if ec.policy.NamesWithin == nil {
		names = ec.beyondPosture(names, allAddrs)
	} else {
		ports = nil
		for e := range ec.policy.NamesWithin.All() {
			ports.add(portsOf(e))
		}
	}
	for _, name := range names {
		switch namePorts := name.ports.intersect(ports); {
		case len(namePorts) == 0:
		case ec.fitsFQDNRule(name.entry):
			ec.rules.addPorts(ec.rules.ruleFor(peers{fqdn: patternOf(name.entry)}), namePorts, ec.protocols)
			ec.fqdns = append(ec.fqdns, name.entry)
		case !name.hasBackend:
			ec.needsBackend(name.entry)
		}
	}
}

// fitsFQDNRule reports whether toFQDNs can match a name entry. It cannot match a
// pod or a Service, or a single label, which the resolver completes from its search list.
func (ec *egressCompiler) fitsFQDNRule(e allowlist.Entry) bool {
	return !ec.isClusterName(e.Name()) && (e.Wildcard() || strings.Contains(e.Name(), "."))
}

func (c *compiler) hasFQDNs() bool {
	return slices.ContainsFunc(c.rules.rules, func(r *rule) bool { return r.fqdn.name != "" })
}

// ciliumDenyRules returns the egressDeny that keeps names from leading to Metadata
// and Deny addresses, and warns about what toFQDNs still opens beyond the policy.
func (c *compiler) ciliumDenyRules() []ciliumRule {
	if !c.hasFQDNs() {
		return nil
	}
	var metadataAddrs, deniedAddrs addrSet
	for _, ec := range c.egresses {
		metadataAddrs = metadataAddrs.union(ec.nat64.deniedDestinations(metadata))
		// Deny does not apply to a proxy, which may therefore be at a denied address.
		if len(ec.fqdns) > 0 && !c.hasProxyFQDN {
			deniedAddrs = deniedAddrs.union(ec.deny.addrs.here) // the root has what is denied on every port
		}
	}

	// egressDeny beats every allow rule, so it must leave out every address that the pod
	// needs.
	needed := c.neededAddrs()
	denied := metadataAddrs.union(c.withoutAPIServerRanges(deniedAddrs)).minus(needed)
	blocks := peers{blocks: ipBlocks(denied)}
	if c.rules.size+blocks.size() > maxSize {
		denied = metadataAddrs.minus(needed)
		blocks = peers{blocks: ipBlocks(denied)}
	}
	for _, ec := range c.egresses {
		ec.warnAboutFQDNs(denied)
	}
	if blocks.size() == 0 {
		return nil
	}
	return []ciliumRule{{ToCIDRSet: ciliumCIDRs(blocks)}}
}

// neededAddrs returns the addresses that DNS, the API server or any Dialer may need, on any port.
func (c *compiler) neededAddrs() addrSet {
	needed := slices.Clone(c.fixedAddrs())
	for _, ec := range c.egresses {
		needed = append(needed, ec.opened...)
		if len(ec.fqdns) == 0 {
			continue
		}
		names := ec.classGrant(ec.policy.Posture.Named)
		if ec.policy.NamesWithin != nil {
			names = namesWithinGrant(slices.Collect(ec.policy.NamesWithin.All()))
		}
		needed = append(needed, ec.nat64.permittedDestinations(names).minus(ec.deny.addrs.here)...)
	}
	return newAddrSet(needed...)
}

// fixedAddrs returns the addresses of DNS, the API server, the proxies and the opened Backends.
func (c *compiler) fixedAddrs() addrSet {
	var addrs addrSet
	for _, t := range c.opts.dnsTargets() {
		addrs = append(addrs, singleAddrs(normalizeAddrs(t.Endpoints)...)...)
	}
	for _, endpoint := range c.apiServer {
		addrs = append(addrs, endpoint.addrs...)
	}
	for _, ec := range c.egresses {
		addrs = append(addrs, singleAddrs(ec.endpoints...)...)
	}
	return newAddrSet(addrs...)
}

// withoutAPIServerRanges drops the ranges that the API server may be in or move within.
// If its address is not known, that is any Private range.
func (c *compiler) withoutAPIServerRanges(denied addrSet) addrSet {
	if c.opts.NoAPIServer {
		return denied
	}
	var apiServer addrSet
	for _, endpoint := range c.apiServer {
		apiServer = apiServer.union(endpoint.addrs)
	}
	if len(apiServer) == 0 {
		apiServer = prefixSet(netutil.Private.Prefixes()...)
	}
	return slices.DeleteFunc(slices.Clone(denied), apiServer.overlapsRange)
}

// warnAboutFQDNs says what the toFQDNs rules of one Egress open beyond its policy,
// given the addresses in egressDeny.
func (ec *egressCompiler) warnAboutFQDNs(egressDeny addrSet) {
	if len(ec.fqdns) == 0 {
		return
	}
	limit := "the posture's classes (" + ec.policy.Posture.Named.String() + ")"
	if ec.policy.NamesWithin != nil {
		limit = "namesWithin"
	}
	ec.warn("toFQDNs opens whatever a name resolves to, even outside %s: %s", limit, joinEntries(ec.fqdns))

	var deniedAddrs []allowlist.Entry
	for e := range ec.policy.Deny.All() {
		if e.Name() == "" && !egressDeny.containsRange(rangeOf(e)) && !insidePod.containsRange(rangeOf(e)) {
			deniedAddrs = append(deniedAddrs, e)
		}
	}
	if len(deniedAddrs) > 0 {
		ec.warn("egressDeny cannot safely hold these entries of deny, so a listed name that resolves to one is opened: %s", joinEntries(deniedAddrs))
	}

	wildcards := filter(ec.fqdns, allowlist.Entry.Wildcard)
	if len(wildcards) == 0 {
		return
	}
	ec.warn("a wildcard is written as **., which needs Cilium 1.19; older versions match only one label: %s", joinEntries(wildcards))
	opened := newNameTable(ec.policy.Cluster.Domain)
	for _, e := range wildcards {
		for _, ports := range ec.deny.names.notCovering(patternOf(e), portSet{portsOf(e)}) {
			opened.add(patternOf(e), ports)
		}
	}
	deniedNames := filter(nameEntries(ec.policy.Deny), func(e allowlist.Entry) bool {
		ports := portSet{portsOf(e)}
		return !slices.Equal(ports, opened.notCovering(patternOf(e), ports))
	})
	if len(deniedNames) > 0 {
		ec.warn("Cilium cannot deny a name, so a listed wildcard also opens these entries of deny: %s", joinEntries(deniedNames))
	}
}
