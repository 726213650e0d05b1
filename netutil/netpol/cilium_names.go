package netpol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// openFQDNs gives each name outside the cluster a toFQDNs rule. A name inside it needs a Backend.
func (ec *egressCompiler) openFQDNs(names []listedName) {
	ports := portset.Set{portset.All}
	if ec.policy.NamesWithin == nil {
		names = ec.beyondPosture(names, policymodel.AllAddrs)
	} else {
		ports = nil
		for e := range ec.policy.NamesWithin.All() {
			ports.Add(portsOf(e))
		}
	}
	for _, name := range names {
		switch namePorts := name.ports.Intersect(ports); {
		case len(namePorts) == 0:
		case ec.fitsFQDNRule(name.entry):
			ec.rules.addPorts(ec.rules.ruleFor(peers{fqdn: policymodel.PatternOf(name.entry)}), namePorts, ec.protocols)
			ec.fqdns = append(ec.fqdns, listedName{entry: name.entry, ports: namePorts})
		case !name.hasBackend:
			ec.needsBackend(name.entry)
		}
	}
}

// fitsFQDNRule reports whether toFQDNs can match a name entry. It cannot match a pod or a
// Service, or a name that the resolver completes from its search list, as it does a single label.
func (ec *egressCompiler) fitsFQDNRule(e allowlist.Entry) bool {
	return !ec.isClusterName(e.Name()) && strings.Contains(policymodel.PatternOf(e), ".") && !ec.isShortServiceName(e)
}

// isShortServiceName reports whether e is NAME.NAMESPACE or *.NAMESPACE for a known
// namespace, or the name of a pod below a known Service.
func (ec *egressCompiler) isShortServiceName(e allowlist.Entry) bool {
	_, parent, _ := strings.Cut(policymodel.PatternOf(e), ".")
	return !ec.isRooted(e) && (ec.namespaces[parent] || ec.services[parent] != nil)
}

// isRooted reports whether the names of an entry are looked up without the search list.
func (ec *egressCompiler) isRooted(e allowlist.Entry) bool {
	return ec.policy.Allow.Rooted(strings.Replace(policymodel.PatternOf(e), "*", "x", 1), portsOf(e).First)
}

func (c *compiler) hasFQDNs() bool {
	return slices.ContainsFunc(c.rules.rules, func(r *rule) bool { return r.fqdn != "" })
}

// ciliumDNSRules opens DNS. Cilium learns the addresses for toFQDNs by watching
// the answers, which it does only if the rule has rules.dns.
func (c *compiler) ciliumDNSRules() ([]ciliumRule, error) {
	var set ruleSet
	for _, t := range c.opts.dnsTargets() {
		set.addTarget(t, tcpAndUDP...)
	}
	var names []ciliumName
	switch {
	case c.opts.NoDNS:
	case len(c.egresses) > 0 && !slices.ContainsFunc(c.egresses, func(ec *egressCompiler) bool { return !ec.policy.Posture.ListedNamesOnly }):
		patterns := c.queriedNames()
		if len(patterns) > maxSize {
			return nil, fmt.Errorf("the DNS rule would have more than %d names; list wildcards", maxSize)
		}
		for _, pattern := range patterns {
			names = append(names, ciliumNameOf(pattern))
			if strings.HasPrefix(pattern, "*.") {
				c.warnAboutWildcards()
			}
		}
	case c.hasFQDNs():
		names = []ciliumName{{MatchPattern: "*"}}
	}
	rules := ciliumRules(set)
	for _, r := range rules {
		for i := range r.ToPorts {
			if len(names) > 0 {
				r.ToPorts[i].Rules = &ciliumL7Rules{DNS: names}
			}
		}
	}
	return rules, nil
}

// queriedNames returns the patterns of the names that the pod may look up, if its Dialers
// look up only listed names. It has the forms that the search list gives them too, since some
// resolvers give up at the first query that is refused.
func (c *compiler) queriedNames() []string {
	var names, searched, inCluster []string
	for _, ec := range c.egresses {
		domain := cmp.Or(ec.policy.Cluster.Domain, c.opts.ClusterDomain, policymodel.DefaultDomain)
		domain = strings.ToLower(strings.TrimSuffix(domain, "."))
		inCluster = append(inCluster, "*."+domain)
		add := func(pattern string, rooted bool) {
			names = append(names, policymodel.Spellings(pattern, ec.policy.Cluster.Domain)...)
			if !rooted {
				searched = append(searched, pattern+"."+cmp.Or(c.opts.Namespace, "*")+".svc."+domain, pattern+".svc."+domain, pattern+"."+domain)
			}
		}
		add("kubernetes.default.svc", false) // also keeps the list from being empty, which would permit every name
		for _, name := range ec.names {
			add(policymodel.PatternOf(name.entry), ec.isRooted(name.entry))
		}
		for server := range ec.proxy.servers.All() {
			if server.Name() != "" && !isInsidePod(server) {
				add(server.Name(), false)
			}
		}
	}
	if len(names)+len(searched) > maxSize {
		searched = inCluster // the cluster's DNS server answers for these itself, so they carry nothing out
	}
	all := filter(append(names, searched...), func(pattern string) bool { return len(pattern) <= host.MaxName })
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func (c *compiler) warnAboutWildcards() {
	c.warn("a wildcard is written as **., which needs Cilium 1.19; older versions match only one label")
}

var metadataKeyword = slices.Collect(allowlist.MustParse("metadata").All())

// ciliumDenyRules returns the egressDeny that keeps names from leading to Metadata
// and Deny addresses, and warns about what toFQDNs still opens beyond the policy.
func (c *compiler) ciliumDenyRules() []ciliumRule {
	if !c.hasFQDNs() {
		return nil
	}
	d := egressDeny{compiler: c, set: ruleSet{size: c.rules.size}, fixed: c.fixedAddrs()}
	var metadata policymodel.AddrSet
	for _, ec := range c.egresses {
		metadata, d.wanted = metadata.Union(ec.sets.Refused(metadataKeyword)), append(d.wanted, ec.wantedAddrs())
	}
	d.set.addPorts(d.set.ruleFor(peers{blocks: ipBlocks(d.unneeded(metadata, portset.All))}), portset.Set{portset.All}, tcpAndUDP)
	for _, ec := range c.egresses {
		if len(ec.fqdns) > 0 {
			ec.warnAboutFQDNs(d.addDeny(ec))
		}
	}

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
	var namePorts portset.Set
	for _, name := range ec.fqdns {
		namePorts.Add(name.ports...)
	}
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
		blocks := peers{blocks: ipBlocks(held)}
		fits := d.set.size+blocks.size()+len(tcpAndUDP)*len(ports) <= maxSize
		if fits && len(ports) > 0 {
			d.set.addPorts(d.set.ruleFor(blocks), ports, tcpAndUDP)
		}
		if !fits || sharedWithProxy.Overlaps(g.Ports) {
			held = nil
		}
		if missed := g.Addrs.Minus(held).Minus(insidePod); len(missed) > 0 {
			unheld = append(unheld, filter(g.Entries, func(e allowlist.Entry) bool { return missed.Overlaps(ec.sets.Refused([]allowlist.Entry{e})) })...)
		}
	}
	return unheld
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
		addrs = append(addrs, endpoint.addrs...)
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
		addrs = addrs.Union(endpoint.addrs)
	}
	if len(addrs) == 0 && !c.opts.NoAPIServer {
		return policymodel.PrefixSet(netutil.Private.Prefixes()...)
	}
	return addrs
}

// warnAboutFQDNs says what the toFQDNs rules of one Egress open beyond its policy,
// given the address entries of Deny that are not wholly in egressDeny.
func (ec *egressCompiler) warnAboutFQDNs(unheld []allowlist.Entry) {
	var entries, mayBeServices []allowlist.Entry
	wildcards := map[string]portset.Set{}
	for _, name := range ec.fqdns {
		entries = append(entries, name.entry)
		pattern := policymodel.PatternOf(name.entry)
		if isWildcard(name.entry) {
			wildcards[pattern] = portset.New(append(wildcards[pattern], name.ports...)...)
		}
		if len(ec.namespaces) == 0 && strings.Count(pattern, ".") == 1 && !ec.isRooted(name.entry) {
			mayBeServices = append(mayBeServices, name.entry)
		}
	}
	limit := "the posture's classes (" + ec.policy.Posture.Named.String() + ")"
	if ec.policy.NamesWithin != nil {
		limit = "namesWithin"
	}
	ec.warn("toFQDNs opens whatever a name resolves to, even outside %s: %s", limit, joinEntries(entries))
	if len(mayBeServices) > 0 {
		ec.warn("toFQDNs never matches the short name of a Service; give a dump of the cluster, or write these with .svc or a trailing dot: %s", joinEntries(mayBeServices))
	}
	if len(unheld) > 0 {
		ec.warn("egressDeny cannot safely hold these entries of deny, so a listed name that resolves to one is opened: %s", joinEntries(unheld))
	}
	if slices.ContainsFunc(entries, allowlist.Entry.Wildcard) {
		ec.warnAboutWildcards()
	}

	opened := map[allowlist.Entry]bool{}
	for _, region := range ec.regions {
		for cut := range ec.model.Cuts(region) {
			for pattern := range policymodel.Patterns(region.Name) {
				for _, r := range cut.Rules {
					opened[r.Entry] = opened[r.Entry] || wildcards[pattern].Overlaps(r.Ports)
				}
			}
		}
	}
	if denied := filter(nameEntries(ec.policy.Deny), func(e allowlist.Entry) bool { return opened[e] }); len(denied) > 0 {
		ec.warn("Cilium cannot deny a name, so a listed wildcard also opens these entries of deny: %s", joinEntries(denied))
	}
}
