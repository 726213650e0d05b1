package netpol

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

const maxEntries = 100_000

// An Egress describes one Dialer of the program.
type Egress struct {
	// Policy is the Dialer's policy. Every scope's entries are opened, because the
	// scopes share the pod.
	Policy netutil.Policy

	// Proxy is the Dialer's netutil.Options.Proxy, or nil. The proxy is opened,
	// whatever Policy says about its address. A listed name needs no Backend if it
	// always goes through the proxy, which means that NO_PROXY has neither the name
	// nor an address that the name may resolve to. That does not apply to a proxy on
	// loopback, whose own connections are confined with the pod.
	//
	// The addresses that Policy permits stay open for direct connections. To open
	// nothing but the proxy, leave Policy zero.
	Proxy *netutil.Proxy

	// UDP opens the permitted ports for UDP as well as TCP.
	UDP bool
}

// An egressCompiler adds the rules for one Egress.
type egressCompiler struct {
	*compiler
	policy    netutil.Policy // with its scopes merged into Allow
	hasScopes bool
	protocols []corev1.Protocol
	classes   map[netutil.Class]addrSet // with Policy.Cluster applied
	nat64     translators
	deny      denyList
	index     backendIndex
	proxy     proxyRouting

	opened          []netipx.IPRange  // the addresses that got a block, on any port
	fqdns           []allowlist.Entry // the entries of Allow that got a toFQDNs rule
	endpoints       []netip.Addr      // the addresses of the opened Backends and proxies
	usesNamesWithin bool
	opensHeadless   bool
}

func newEgressCompiler(c *compiler, e Egress) (*egressCompiler, error) {
	policy, err := mergeScopes(e.Policy)
	if err != nil {
		return nil, err
	}
	ec := &egressCompiler{
		compiler:  c,
		policy:    policy,
		hasScopes: len(e.Policy.Scopes) > 0,
		protocols: tcp,
		classes:   map[netutil.Class]addrSet{},
		nat64:     newTranslators(&policy),
	}
	if e.UDP {
		ec.protocols = tcpAndUDP
	}
	for class := netutil.Public; class <= netutil.Reserved; class <<= 1 {
		ec.classes[class] = prefixSet(policy.ClassPrefixes(class)...)
	}
	ec.deny = newDenyList(policy.Deny, policy.Cluster.Domain, ec.nat64)
	ec.index = ec.indexBackends()
	ec.proxy, err = newProxyRouting(e)
	return ec, err
}

func (ec *egressCompiler) addRules() {
	ec.openProxies()
	ec.openPosture()
	ec.openAddressEntries()
	ec.openNameEntries()
	ec.openPermittedBackends()
	ec.openMeshPortsOfAddrs()
}

// mergeScopes returns a policy that permits what p permits in any scope.
func mergeScopes(p netutil.Policy) (netutil.Policy, error) {
	if err := p.Validate(); err != nil {
		return p, err
	}
	lists := append(slices.Collect(maps.Values(p.Scopes)), p.Allow)
	count := p.Deny.Len()
	if p.NamesWithin != nil {
		count += p.NamesWithin.Len()
	}
	for _, list := range lists {
		count += list.Len()
	}
	if count > maxEntries {
		return p, fmt.Errorf("a policy has %d entries, and the limit is %d; list wider ranges", count, maxEntries)
	}
	allow, err := allowlist.Union(lists...)
	p.Allow, p.Scopes = allow, nil
	return p, err
}

// classesIn returns the classes that have an address in addrs.
func (ec *egressCompiler) classesIn(addrs addrSet) netutil.Class {
	var found netutil.Class
	for class, members := range ec.classes {
		if members.overlaps(addrs) {
			found |= class
		}
	}
	return found
}

// clusterDomains returns the DNS domains under which Services have names.
func (ec *egressCompiler) clusterDomains() []string {
	var domains []string
	for _, domain := range []string{defaultClusterDomain, ec.opts.ClusterDomain, ec.policy.Cluster.Domain} {
		if domain = strings.ToLower(strings.TrimSuffix(domain, ".")); domain != "" && !slices.Contains(domains, domain) {
			domains = append(domains, domain)
		}
	}
	return domains
}

// isClusterName reports whether name can only be a name inside the cluster.
func (ec *egressCompiler) isClusterName(name string) bool {
	isUnder := func(domain string) bool { return strings.HasSuffix("."+name, "."+domain) }
	return isUnder("svc") || slices.ContainsFunc(ec.clusterDomains(), isUnder)
}

func (ec *egressCompiler) clusterRanges() addrSet {
	return entrySet(slices.Collect(ec.policy.Cluster.Ranges.All())...)
}
