package netpol

import (
	"net/netip"
	"strings"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dialfence/dialfence/allowlist"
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
	for proxy := range proxies.All() {
		ports := portsOf(proxy)
		backends := c.behind(proxy, portSet{ports}, []corev1.Protocol{corev1.ProtocolTCP})
		for _, b := range backends {
			c.rules.addTarget(b.Target, b.Protocol)
		}
		switch addr := rangeOf(proxy).From(); {
		case len(backends) > 0 || proxy.Name() == "localhost" || addr.IsLoopback():
		case proxy.Name() != "" || c.isService(proxy):
			c.lacks(proxy)
		default:
			c.rules.addTarget(Target{Endpoints: []netip.Addr{addr}, Port: intstr.FromInt(ports.first)}, corev1.ProtocolTCP)
		}
	}

	noProxy, proxied := e.Proxy.NoProxy, !e.UDP
	if e.Proxy.FromEnvironment {
		env := httpproxy.FromEnvironment()
		noProxy += "," + env.NoProxy
		// Where one variable is unset, its connections are direct.
		proxied = proxied && strings.TrimSpace(env.HTTPProxy) != "" && strings.TrimSpace(env.HTTPSProxy) != ""
	}
	if !proxied {
		return directNames{}, nil
	}
	return parseNoProxy(noProxy), nil
}

// directNames are the names that a Dialer may connect to itself. The zero value has all.
type directNames struct {
	only    bool
	entries []allowlist.Entry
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
