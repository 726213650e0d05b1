package netpol

import (
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

var metadataKeyword = slices.Collect(allowlist.MustParse("metadata").All())

// ciliumDenyRules returns the egressDeny that keeps names from leading to addresses
// that the Dialers refuse, and warns about what toFQDNs still opens beyond the policy.
func (c *compiler) ciliumDenyRules() []ciliumRule {
	if !c.hasFQDNs() {
		return nil
	}
	d := egressDeny{compiler: c, set: ruleSet{size: c.rules.size}, fixed: c.fixedAddrs()}
	var metadata policymodel.AddrSet
	for _, ec := range c.egresses {
		metadata, d.wanted = metadata.Union(ec.sets.Refused(metadataKeyword)), append(d.wanted, ec.wantedAddrs())
	}
	d.set.add(peers{blocks: ipBlocks(d.unneeded(metadata, portset.All))}, portset.Set{portset.All}, tcpAndUDP)
	for _, ec := range c.egresses {
		if len(ec.fqdns) > 0 {
			ec.warnAboutFQDNs(d.addDeny(ec))
		}
	}
	d.addOutside()

	rules := ciliumRules(d.set)
	for i, r := range d.set.rules {
		if r.ports[corev1.ProtocolTCP][0] == portset.All {
			rules[i].ToPorts = nil // every protocol too
		}
	}
	return rules
}

// An egressDeny collects deny rules. They beat every allow rule, so they must
// leave out each address that the pod needs on their ports.
type egressDeny struct {
	*compiler
	set    ruleSet
	fixed  policymodel.AddrSet
	wanted []policymodel.AddrSet // for each Egress
}

// add denies addrs on ports, or reports false if that would make the policy too large.
func (d *egressDeny) add(addrs policymodel.AddrSet, ports portset.Set) (fits bool) {
	if len(ports) == 0 {
		return true
	}
	// In one set, the gaps in 64:ff9b::/96 would cut the reserved range around it into 96 blocks.
	translated := policymodel.PrefixSet(nat64.WellKnown)
	blocks := peers{blocks: append(ipBlocks(addrs.Minus(translated)), ipBlocks(addrs.Intersect(translated))...)}
	if d.set.size+blocks.size()+len(tcpAndUDP)*len(ports) > maxSize {
		return false
	}
	d.set.add(blocks, ports, tcpAndUDP)
	return true
}

// unneeded returns the part of addrs that the pod needs on none of ports.
func (d *egressDeny) unneeded(addrs policymodel.AddrSet, ports portset.Range) policymodel.AddrSet {
	addrs = addrs.Minus(d.fixed)
	for i, ec := range d.egresses {
		for needed := range ec.sets.Undenied(addrs.Intersect(d.wanted[i]), portset.Set{ports}) {
			addrs = addrs.Minus(*needed)
		}
	}
	return addrs
}

// addDeny adds what it can of one policy's Deny, and returns the entries of which a name may still reach a part.
func (d *egressDeny) addDeny(ec *egressCompiler) (unheld []allowlist.Entry) {
	namePorts := ec.fqdnPorts()
	apiServer, sharedWithProxy := d.apiServerRanges(), namePorts.Intersect(d.proxyFQDNPorts)
	for _, g := range ec.sets.Denied {
		if !namePorts.Overlaps(g.Ports) {
			continue
		}
		ports := portset.Set{g.Ports}
		if d.proxyFQDNPorts.Overlaps(g.Ports) { // Deny does not apply to a proxy, which may be at a denied address
			ports = ports.Intersect(namePorts).Minus(d.proxyFQDNPorts)
		}
		held := d.unneeded(filter(g.Addrs, func(r netipx.IPRange) bool { return !apiServer.OverlapsRange(r) }), g.Ports)
		if fits := d.add(held, ports); !fits || sharedWithProxy.Overlaps(g.Ports) {
			held = nil
		}
		if missed := g.Addrs.Minus(held).Minus(insidePod); len(missed) > 0 {
			unheld = append(unheld, filter(g.Entries, func(e allowlist.Entry) bool { return missed.Overlaps(ec.sets.Refused([]allowlist.Entry{e})) })...)
		}
	}
	return unheld
}

// addOutside denies, on the names' ports, what no rule opens and no name may resolve to.
func (d *egressDeny) addOutside() {
	var namePorts portset.Set
	for _, ec := range d.egresses {
		namePorts.Add(ec.fqdnPorts()...)
	}
	d.warnOfNames(namePorts.Intersect(d.proxyFQDNPorts), "they share a port with a proxy whose address is not known; give it a backend")
	namePorts = namePorts.Minus(d.proxyFQDNPorts)

	const tooLarge = "egressDeny would be too large; list wider ranges, or fewer ports"
	needs, ok := d.needs(namePorts)
	if !ok {
		d.warnOfNames(namePorts, tooLarge)
		return
	}
	apiServer, apiServerPorts := d.apiServerClasses(), d.apiServerPorts()
	var spared portset.Set
	for addrs, ports := range policymodel.Outside(needs, namePorts) {
		var shared portset.Set
		if addrs.Overlaps(apiServer) {
			shared = ports.Intersect(apiServerPorts)
			spared.Add(shared...)
		}
		if !d.add(addrs.Minus(apiServer), shared) || !d.add(*addrs, ports.Minus(shared)) {
			d.warnOfNames(namePorts, tooLarge)
			return
		}
	}
	d.warnOfNames(spared, "they share a port with the API server, which may move; give its subnet, as in --api-server 10.0.0.0/28:443")
}

// maxNeeds limits the ranges of addresses, counted once for each range of ports, that addOutside works on.
const maxNeeds = 200_000

// needs returns the addresses that the pod needs on some of ports, leaving Deny aside for names.
func (d *egressDeny) needs(ports portset.Set) (needs []policymodel.Group, ok bool) {
	count := 0
	add := func(addrs policymodel.AddrSet, on portset.Set) {
		if count > maxNeeds || len(addrs) == 0 {
			return
		}
		for _, r := range on {
			needs, count = append(needs, policymodel.Group{Ports: r, Addrs: addrs}), count+len(addrs)
		}
	}
	add(d.fixed, portset.Set{portset.All})
	for _, r := range d.rules.rules {
		add(addrsOf(r.blocks...), portset.New(slices.Concat(r.ports[corev1.ProtocolTCP], r.ports[corev1.ProtocolUDP])...).Intersect(ports))
	}
	for _, ec := range d.egresses {
		namePorts := ec.fqdnPorts()
		for _, g := range ec.sets.Named() {
			add(g.Addrs, namePorts.Intersect(portset.Set{g.Ports}))
		}
	}
	return needs, count <= maxNeeds
}

// apiServerClasses returns the addresses that the API server may move to, unless Options says
// where it stays. The kube-apiserver entity would follow it there, but egressDeny beats that.
func (c *compiler) apiServerClasses() policymodel.AddrSet {
	var classes netutil.Class
	if len(c.apiServer) == 0 {
		classes = netutil.Public | netutil.Private
	} else if !c.opts.APIServerRanges.IsZero() {
		return nil
	}
	for _, endpoint := range c.apiServer {
		classes |= netutil.Classify(endpoint.Addrs[0].From())
	}
	return policymodel.PrefixSet(classes.Prefixes()...)
}

// warnOfNames says why egressDeny does not limit the names that are opened on some of ports.
func (d *egressDeny) warnOfNames(ports portset.Set, why string) {
	for _, ec := range d.egresses {
		var entries []allowlist.Entry
		for _, name := range ec.fqdns {
			if len(name.ports.Intersect(ports)) > 0 {
				entries = append(entries, name.entry)
			}
		}
		limit := "the posture's classes (" + ec.policy.Posture.Named.String() + ")"
		if ec.policy.NamesWithin != nil {
			limit = "namesWithin"
		}
		if len(entries) > 0 {
			d.warn("toFQDNs opens what these resolve to, even outside %s: %s; %s", limit, joinEntries(entries), why)
		}
	}
}

func (ec *egressCompiler) fqdnPorts() (ports portset.Set) {
	for _, name := range ec.fqdns {
		ports.Add(name.ports...)
	}
	return ports
}

// wantedAddrs returns the addresses that a Dialer may connect to on some port, leaving Deny aside.
func (ec *egressCompiler) wantedAddrs() policymodel.AddrSet {
	wanted := slices.Clone(ec.opened)
	if len(ec.fqdns) > 0 {
		for _, g := range ec.sets.Named() {
			wanted = append(wanted, g.Addrs...)
		}
	}
	return policymodel.NewAddrSet(wanted...)
}

// fixedAddrs returns the addresses of DNS, the API server, the proxies and the opened Backends.
func (c *compiler) fixedAddrs() policymodel.AddrSet {
	var addrs policymodel.AddrSet
	for _, t := range c.opts.dnsTargets() {
		addrs = append(addrs, policymodel.SingleAddrs(normalizeAddrs(t.Endpoints)...)...)
	}
	for _, endpoint := range c.apiServer {
		addrs = append(addrs, endpoint.Addrs...)
	}
	for _, ec := range c.egresses {
		addrs = append(addrs, policymodel.SingleAddrs(ec.endpoints...)...)
	}
	return policymodel.NewAddrSet(addrs...)
}

// apiServerRanges returns the addresses that the API server may be at. If those are
// not known, it returns every Private one.
func (c *compiler) apiServerRanges() (addrs policymodel.AddrSet) {
	for _, endpoint := range c.apiServer {
		addrs = addrs.Union(endpoint.Addrs)
	}
	if len(addrs) == 0 && !c.opts.NoAPIServer {
		return policymodel.PrefixSet(netutil.Private.Prefixes()...)
	}
	return addrs
}
