package netutil

import (
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
)

// A pod is what a Dialer finds out about the pod that it runs in. Outside a pod it is zero.
type pod struct {
	apiServer netip.Addr     // its ClusterIP
	networks  []netip.Prefix // its own, and the API server's ClusterIP
	search    []string       // the DNS search list
}

// detectPod knows a pod by the variable that the kubelet sets in every container.
func detectPod() pod {
	apiServer := os.Getenv("KUBERNETES_SERVICE_HOST")
	if apiServer == "" {
		return pod{}
	}
	// A sandbox may withhold either. The policy then applies as it is written.
	addrs, _ := net.InterfaceAddrs()
	resolvConf, _ := os.ReadFile("/etc/resolv.conf")
	return newPod(apiServer, addrs, string(resolvConf))
}

func newPod(apiServer string, addrs []net.Addr, resolvConf string) pod {
	var p pod
	if addr, err := netip.ParseAddr(apiServer); err == nil {
		p.apiServer = addr
		p.networks = append(p.networks, netip.PrefixFrom(addr, addr.BitLen()))
	}
	for _, addr := range addrs {
		if network, err := netip.ParsePrefix(addr.String()); err == nil {
			if network.Addr().Is6() {
				// The interface has a /128, but the other pods are in the same /56, as in an AWS VPC.
				network = netip.PrefixFrom(network.Addr(), min(network.Bits(), 56))
			}
			p.networks = append(p.networks, network)
		}
	}
	for line := range strings.Lines(resolvConf) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] == "search" {
			p.search = fields[1:]
		}
	}
	return p
}

// someService returns an address that an ordinary Service could have: one near
// the API server's, or else near kubeadm's default for that.
func (p *pod) someService() netip.Addr {
	if !p.apiServer.IsValid() || Classify(p.apiServer) != Private {
		return netip.AddrFrom4([4]byte{10, 96, 0, 129})
	}
	b := p.apiServer.AsSlice()
	b[len(b)-1] ^= 0x80
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

// ranges returns the pod's networks as Cluster.Ranges for a policy with these
// NAT64 prefixes. It leaves out those that would change no class or be invalid.
func (p *pod) ranges(nat64 []netip.Prefix) (ranges allowlist.List) {
	for _, network := range p.networks {
		list, _ := allowlist.FromPrefixes(network.Masked()) // a masked prefix is valid
		if Classify(network.Addr())&(Public|Reserved) != 0 && (&Cluster{Ranges: list}).validate(nat64) == nil {
			ranges, _ = allowlist.Union(ranges, list) // far below the limit
		}
	}
	return ranges
}

// complete returns a copy of policy, with the pod's networks as its Cluster.Ranges if it has none.
func (p *pod) complete(policy Policy) Policy {
	policy = policy.Clone()
	if policy.Cluster.Ranges.IsZero() {
		policy.Cluster.Ranges = p.ranges(policy.NAT64)
	}
	return policy
}
