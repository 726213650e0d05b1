package netpol

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/noproxy"
	"github.com/dialfence/dialfence/internal/proxydial"
	"github.com/dialfence/dialfence/netutil"
)

// A Dialer never sends these to a proxy, where they would be other machines.
var linkLocal = []netip.Prefix{netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10")}

// A proxyRouting says which of a Dialer's connections to names go through a
// proxy. In the zero value, none does.
type proxyRouting struct {
	servers      allowlist.List // the host and port of each proxy
	carriesNames bool           // names go through a proxy, with the exceptions below
	directNames  nameTable      // the names of NO_PROXY
	directAddrs  []addrsOnPorts // any other name is dialed directly if it resolves to these
}

func newProxyRouting(e Egress) (proxyRouting, error) {
	if e.Proxy == nil {
		return proxyRouting{}, nil
	}
	addresses, err := e.Proxy.Addresses()
	if err != nil {
		return proxyRouting{}, err
	}
	var routing proxyRouting
	if routing.servers, err = allowlist.Parse(strings.Join(addresses, ",")); err != nil {
		return proxyRouting{}, err
	}

	noProxy, carriesAll := e.Proxy.NoProxy, !e.UDP
	if e.Proxy.FromEnvironment {
		env := proxydial.FromEnvironment()
		noProxy += "," + env.NoProxy
		// If one variable is unset, the connections that it would cover are direct.
		carriesAll = carriesAll && env.HTTPSProxy != "" && (env.HTTPProxy != "" || env.RefusePlainHTTP)
	}
	for server := range routing.servers.All() {
		// A proxy inside the pod is confined with it, so its own connections need the rules.
		carriesAll = carriesAll && !isInsidePod(server)
	}
	bypass := noproxy.Parse(noProxy)
	if !carriesAll || bypass.All {
		return routing, nil
	}

	routing.carriesNames = true
	routing.directNames = directNames(bypass, e.Policy.Cluster.Domain)
	if e.Proxy.Mode == netutil.ProxyByAddress {
		routing.directAddrs = directAddrs(bypass)
	}
	return routing, nil
}

func isInsidePod(server allowlist.Entry) bool {
	return server.Name() == "localhost" || rangeOf(server).From().IsLoopback()
}

func directNames(bypass noproxy.List, domain string) nameTable {
	table := newNameTable(domain)
	for _, name := range bypass.Names {
		table.add(namePattern{name: name.Domain, wildcard: true}, portOrAll(name.Port))
		if name.Itself {
			table.add(namePattern{name: name.Domain}, portOrAll(name.Port))
		}
	}
	return table
}

func directAddrs(bypass noproxy.List) []addrsOnPorts {
	byPorts := map[portRange][]netip.Prefix{allPorts: slices.Clone(linkLocal)}
	for _, item := range bypass.Prefixes {
		byPorts[portOrAll(item.Port)] = append(byPorts[portOrAll(item.Port)], item.Prefix)
	}
	var direct []addrsOnPorts
	for ports, prefixes := range inPortOrder(byPorts) {
		direct = append(direct, addrsOnPorts{prefixSet(prefixes...), ports})
	}
	return direct
}

func portOrAll(port uint16) portRange {
	if port == 0 {
		return allPorts
	}
	return onePort(port)
}

// directPorts returns the part of ports on which some name of p is dialed
// directly, whatever it resolves to.
func (r proxyRouting) directPorts(p namePattern, ports portSet) portSet {
	if !r.carriesNames {
		return ports
	}
	return ports.minus(r.directNames.notOverlapping(p, ports))
}

// openProxies opens the proxies. As in the Dialer, the policy does not apply to their addresses.
func (ec *egressCompiler) openProxies() {
	for server := range ec.proxy.servers.All() {
		ports := portSet{portsOf(server)}
		backends := ec.index.matching(server, ports, tcp)
		for _, b := range backends {
			ec.openTarget(b, b.Target)
		}
		switch {
		case isInsidePod(server) || len(backends) > 0:
		case server.Name() == "" && !ec.isServiceAddr(server):
			addr := rangeOf(server).From()
			ec.rules.addTarget(Target{Endpoints: []netip.Addr{addr}, Port: intstr.FromInt(ports[0].first)}, tcp...)
			ec.endpoints = append(ec.endpoints, addr)
		case ec.format == formatCilium && ec.fitsFQDNRule(server):
			ec.rules.addPorts(ec.rules.ruleFor(peers{fqdn: patternOf(server)}), ports, tcp)
			ec.hasProxyFQDN = true
		default:
			ec.needsBackend(server)
		}
	}
}
