package netpol

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/noproxy"
	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/internal/proxydial"
	"github.com/dialfence/dialfence/netutil"
)

// A Dialer never sends these to a proxy, where they would be other machines.
const linkLocal = "169.254.0.0/16,fe80::/10"

// A proxyRouting says which of a Dialer's connections to names go through a
// proxy. In the zero value, none does.
type proxyRouting struct {
	servers      allowlist.List      // the host and port of each proxy
	carriesNames bool                // names go through a proxy, with the exceptions below
	noProxy      allowlist.List      // its names are dialed directly
	directAddrs  []policymodel.Group // any other name is dialed directly if it resolves to these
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
	bypass := noproxy.Parse(noProxy + "," + linkLocal)
	if !carriesAll || bypass.All {
		return routing, nil
	}

	routing.carriesNames, routing.noProxy = true, bypass.Hosts
	if e.Proxy.Mode == netutil.ProxyByAddress {
		addrs := filter(slices.Collect(bypass.Hosts.All()), func(entry allowlist.Entry) bool { return entry.Name() == "" })
		routing.directAddrs = policymodel.ByPorts(addrs, rangesOf)
	}
	return routing, nil
}

func isInsidePod(server allowlist.Entry) bool {
	return server.Name() == "localhost" || rangeOf(server).From().IsLoopback()
}

// openProxies opens the proxies. As in the Dialer, the policy does not apply to their addresses.
func (ec *egressCompiler) openProxies() {
	for server := range ec.proxy.servers.All() {
		ports := portset.Set{portsOf(server)}
		backends := ec.index.matching(server, ports, tcp)
		for _, b := range backends {
			ec.openTarget(b, b.Target)
		}
		switch {
		case isInsidePod(server) || len(backends) > 0:
		case server.Name() == "" && !ec.isServiceAddr(server):
			addr := rangeOf(server).From()
			ec.rules.addTarget(Target{Endpoints: []netip.Addr{addr}, Port: intstr.FromInt32(int32(ports[0].First))}, tcp...)
			ec.endpoints = append(ec.endpoints, addr)
		case ec.format == formatCilium && ec.fitsFQDNRule(server):
			ec.rules.add(peers{fqdn: policymodel.PatternOf(server)}, ports, tcp)
			ec.proxyFQDNPorts.Add(ports...)
		default:
			ec.needsBackend(server)
		}
	}
}
