package netpol

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

// openProxy opens the proxies of e, and returns the names that bypass them.
func (c *compiler) openProxy(e Egress) (directNames, error) {
	if e.Proxy == nil {
		return directNames{}, nil
	}
	addresses, err := e.Proxy.Addresses()
	if err != nil {
		return directNames{}, err
	}
	proxies, err := allowlist.Parse(strings.Join(addresses, ","))
	if err != nil {
		return directNames{}, err
	}
	proxied := !e.UDP
	for proxy := range proxies.All() {
		ports := portsOf(proxy)
		backends := c.behind(proxy, portSet{ports}, []corev1.Protocol{corev1.ProtocolTCP})
		for _, b := range backends {
			c.rules.addTarget(b.Target, b.Protocol)
		}
		switch addr := rangeOf(proxy).From(); {
		case proxy.Name() == "localhost" || addr.IsLoopback():
			proxied = false // it runs in the pod, so its own connections need the rules
		case len(backends) > 0:
		case proxy.Name() != "" || c.isService(proxy):
			c.lacks(proxy)
		default:
			c.rules.addTarget(Target{Endpoints: []netip.Addr{addr}, Port: intstr.FromInt(ports.first)}, corev1.ProtocolTCP)
		}
	}

	noProxy := e.Proxy.NoProxy
	if e.Proxy.FromEnvironment {
		env := httpproxy.FromEnvironment()
		noProxy += "," + env.NoProxy
		// Where one variable is unset, its connections are direct.
		proxied = proxied && strings.TrimSpace(env.HTTPProxy) != "" && strings.TrimSpace(env.HTTPSProxy) != ""
	}
	if !proxied {
		return directNames{}, nil
	}
	direct := parseNoProxy(noProxy)
	if direct.only && e.Proxy.Mode == netutil.ProxyByAddress {
		direct.answers = directAnswers(noProxy)
	}
	return direct, nil
}

// directNames are the names that a Dialer may connect to itself. The zero value has all.
type directNames struct {
	only    bool
	entries []allowlist.Entry
	answers []bypass // where any other name is dialed directly, if it resolves there
}

// A bypass is addresses that are dialed without the proxy on some ports.
type bypass struct {
	addrs addrSet
	ports portRange
}

var linkLocal = prefixSet(netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10"))

// directAnswers returns the addresses of a NO_PROXY value, read as httpproxy reads
// them, and the link-local ones, which would be other machines at the proxy.
func directAnswers(noProxy string) []bypass {
	byPorts := map[portRange]addrSet{everyPort: linkLocal}
	for item := range strings.SplitSeq(noProxy, ",") {
		item, ports := strings.TrimSpace(item), everyPort
		if addr, portText, err := net.SplitHostPort(item); err == nil {
			if item = addr; portText != "" {
				port, err := host.ParsePort(portText)
				if err != nil {
					continue
				}
				ports = portRange{int(port), int(port)}
			}
		} else if _, block, err := net.ParseCIDR(item); err == nil {
			// String gives the IPv4 form of an IPv4-mapped block.
			prefix, _ := netip.ParsePrefix(block.String())
			byPorts[ports] = byPorts[ports].union(prefixSet(prefix))
		}
		if addr, ok := netipx.FromStdIP(net.ParseIP(item)); ok {
			byPorts[ports] = byPorts[ports].union(prefixSet(netip.PrefixFrom(addr, addr.BitLen())))
		}
	}
	var answers []bypass
	for _, ports := range slices.SortedFunc(maps.Keys(byPorts), portRange.compare) {
		answers = append(answers, bypass{byPorts[ports], ports})
	}
	return answers
}

// parseNoProxy reads the names of a NO_PROXY value. There "example.com" includes
// the names below it, and ".example.com" and "*.example.com" are only those.
func parseNoProxy(value string) directNames {
	direct := directNames{only: true}
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if item == "*" {
			return directNames{}
		}
		spellings := []string{item, "*." + item}
		if rest, below := strings.CutPrefix(strings.TrimPrefix(item, "*"), "."); below {
			spellings = []string{"*." + rest}
		}
		for _, spelling := range spellings {
			list, _ := allowlist.Parse(spelling) // what is no name matches no name
			for e := range list.All() {
				if e.Name() != "" {
					direct.entries = append(direct.entries, e)
				}
			}
		}
	}
	return direct
}

// ports returns the ports on which some name of p is dialed directly.
func (d directNames) ports(p pattern) portSet {
	if !d.only {
		return portSet{everyPort}
	}
	var ports []portRange
	for _, e := range d.entries {
		if p.overlaps(patternOf(e)) {
			ports = append(ports, portsOf(e))
		}
	}
	return newPortSet(ports...)
}
