package netpol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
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
			ec.rules.add(peers{fqdn: policymodel.PatternOf(name.entry)}, namePorts, ec.protocols)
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
