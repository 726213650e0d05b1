package netpol

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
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
	sets      *policymodel.Sets
	names     []listedName
	regions   []policymodel.Region
	model     *policymodel.Model // of policy, and of NO_PROXY
	index     backendIndex
	proxy     proxyRouting

	opened          []netipx.IPRange // the addresses that got a block, on any port
	fqdns           []listedName     // those that got a toFQDNs rule, with its ports
	endpoints       []netip.Addr     // the addresses of the opened Backends and proxies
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
		sets:      policymodel.NewSets(&policy),
	}
	if e.UDP {
		ec.protocols = tcpAndUDP
	}
	ec.index = ec.indexBackends()
	if ec.proxy, err = newProxyRouting(e); err != nil {
		return nil, err
	}
	return ec, ec.loadNames()
}

func (ec *egressCompiler) addRules() {
	ec.openProxies()
	for addrs, ports := range ec.sets.Unlisted() {
		ec.openAddrs(addrs, ports)
	}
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

// clusterDomains returns the DNS domains under which Services have names.
func (ec *egressCompiler) clusterDomains() []string {
	var domains []string
	for _, domain := range []string{policymodel.DefaultDomain, ec.opts.ClusterDomain, ec.policy.Cluster.Domain} {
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

func (ec *egressCompiler) clusterRanges() policymodel.AddrSet {
	return rangesOf(slices.Collect(ec.policy.Cluster.Ranges.All()))
}

// openAddressEntries opens the address entries of Allow. An entry for Service
// addresses gets no block, since no packet would match it, and needs a Backend.
func (ec *egressCompiler) openAddressEntries() {
	var entries []allowlist.Entry
	for e := range ec.policy.Allow.All() {
		ports := portset.Set{portsOf(e)}
		switch {
		case e.Name() != "":
		case !ec.isServiceAddr(e):
			entries = append(entries, e)
		case len(ec.index.matching(e, ports, ec.protocols)) == 0 && !ec.deniesAll(e, ports):
			ec.needsBackend(e)
		}
	}
	ec.openEntries(entries, ec.sets.Listed, policymodel.AllAddrs, portset.Set{portset.All})
}

// openEntries opens address entries on their ports, but nothing outside of
// withinAddrs and withinPorts.
func (ec *egressCompiler) openEntries(entries []allowlist.Entry, permitted func([]allowlist.Entry) policymodel.AddrSet, withinAddrs policymodel.AddrSet, withinPorts portset.Set) {
	// Ports that have the same addresses are grouped, so that Deny is subtracted once for all of them.
	type group struct {
		addrs policymodel.AddrSet
		ports []portset.Range
	}
	var groups []*group
	byAddrs := map[string]*group{}
	for _, g := range policymodel.ByPorts(entries, permitted) {
		addrs := g.Addrs.Intersect(withinAddrs)
		key := addrs.Key()
		if byAddrs[key] == nil {
			byAddrs[key] = &group{addrs: addrs}
			groups = append(groups, byAddrs[key])
		}
		byAddrs[key].ports = append(byAddrs[key].ports, g.Ports)
	}
	for _, g := range groups {
		ec.openAddrs(g.addrs, portset.New(g.ports...).Intersect(withinPorts))
	}
}

// openAddrs opens what Deny leaves of addrs on each of ports.
func (ec *egressCompiler) openAddrs(addrs policymodel.AddrSet, ports portset.Set) {
	if ec.rules.tooLarge() {
		return
	}
	rules := map[*policymodel.AddrSet]*rule{}
	for left, leftPorts := range ec.sets.Undenied(addrs, ports) {
		if _, ok := rules[left]; !ok {
			rules[left] = ec.rules.ruleFor(peers{blocks: ipBlocks(*left)})
			ec.opened = append(ec.opened, *left...)
		}
		ec.rules.addPorts(rules[left], leftPorts, ec.protocols)
		if ec.rules.tooLarge() {
			return
		}
	}
}

// deniesAll reports whether every address of e is denied on all of ports.
func (ec *egressCompiler) deniesAll(e allowlist.Entry, ports portset.Set) bool {
	for range ec.sets.Undenied(policymodel.AddrSet{rangeOf(e)}, ports) {
		return false
	}
	return true
}

// openMeshPortsOfAddrs opens Options.MeshPorts on the permitted addresses that may be pods.
func (ec *egressCompiler) openMeshPortsOfAddrs() {
	if len(ec.opts.MeshPorts) > 0 {
		inCluster := policymodel.NewAddrSet(ec.opened...).Intersect(ec.clusterRanges())
		ec.rules.add(peers{blocks: ipBlocks(inCluster)}, portset.Of(ec.opts.MeshPorts...), tcp)
	}
}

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
		ec.rules.add(pods, portset.Of(ec.opts.MeshPorts...), tcp)
	}
}
