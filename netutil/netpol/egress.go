package netpol

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

const maxEntries = 100_000

// An opener adds the rules of one Egress.
type opener struct {
	*compiler
	policy    netutil.Policy // with its scopes merged into Allow
	protocols []corev1.Protocol
	deny      denyList
	nat64     nat64
	direct    directNames
}

func (c *compiler) open(e Egress) error {
	policy, err := mergeScopes(e.Policy)
	if err != nil {
		return err
	}
	o := &opener{
		compiler:  c,
		policy:    policy,
		protocols: []corev1.Protocol{corev1.ProtocolTCP},
		deny:      newDenyList(policy.Deny),
		nat64:     newNAT64(policy.NAT64),
	}
	if e.UDP {
		o.protocols = append(o.protocols, corev1.ProtocolUDP)
	}
	if o.direct, err = c.openProxy(e); err != nil {
		return err
	}

	o.openPosture()
	o.openAddressEntries()
	o.openNameEntries()
	for _, b := range c.backends {
		if slices.Contains(o.protocols, b.Protocol) {
			o.openIfPermitted(b)
		}
	}
	return nil
}

// mergeScopes returns a policy that permits what p permits in any scope.
func mergeScopes(p netutil.Policy) (netutil.Policy, error) {
	if err := p.Validate(); err != nil {
		return p, err
	}
	grants := append(slices.Collect(maps.Values(p.Scopes)), p.Allow)
	count := p.Deny.Len()
	if p.NamesWithin != nil {
		count += p.NamesWithin.Len()
	}
	for _, grant := range grants {
		count += grant.Len()
	}
	if count > maxEntries {
		return p, fmt.Errorf("a policy has %d entries, and the limit is %d; list wider ranges", count, maxEntries)
	}
	allow, err := allowlist.Union(grants...)
	p.Allow, p.Scopes = allow, nil
	return p, err
}

func (o *opener) openPosture() {
	unlisted := o.policy.Posture.Unlisted
	g := grant{addrs: classSet(unlisted)}
	if unlisted&netutil.Reserved != 0 {
		g.ifReserved = everyAddr
	}
	o.openGrant(g, o.unlistedPorts(), everyAddr)
}

func (o *opener) unlistedPorts() portSet {
	if len(o.policy.UnlistedPorts) == 0 {
		return portSet{everyPort}
	}
	var ports []portRange
	for _, port := range o.policy.UnlistedPorts {
		ports = append(ports, portRange{int(port), int(port)})
	}
	return newPortSet(ports...)
}

func (o *opener) openAddressEntries() {
	byPorts := map[portRange][]allowlist.Entry{}
	for e := range o.policy.Allow.All() {
		switch ports := portsOf(e); {
		case e.Name() != "":
		case !o.isService(e):
			byPorts[ports] = append(byPorts[ports], e)
		case len(o.behind(e, portSet{ports}, o.protocols)) == 0 && !o.deny.coversAddrs(e, portSet{ports}):
			o.lacks(e)
		}
	}
	for _, ports := range slices.SortedFunc(maps.Keys(byPorts), portRange.compare) {
		o.openGrant(listedGrant(byPorts[ports], true), portSet{ports}, everyAddr)
	}
}

// openGrant opens what Deny leaves of g on each of ports, for packets to reach.
func (o *opener) openGrant(g grant, ports portSet, reach addrSet) {
	if g.addrs.empty() && g.ifReserved.empty() || o.rules.full() {
		return
	}
	for part, denied := range o.deny.addrsByPort(ports) {
		if o.rules.addBlocks(o.nat64.onTheWire(g, denied).intersect(reach), part, o.protocols); o.rules.full() {
			return
		}
	}
}

// openIfPermitted opens the Target of b if the Dialer would connect to it.
func (o *opener) openIfPermitted(b *Backend) {
	permits := func(addr netip.Addr) bool {
		return slices.ContainsFunc(append([]string{""}, b.Names...), func(name string) bool {
			return o.policy.Decide(name, netip.AddrPortFrom(addr, b.Port)).Allowed
		})
	}
	if len(b.ClusterIPs) > 0 {
		if slices.ContainsFunc(b.ClusterIPs, permits) {
			o.openBackend(*b)
		}
		return
	}

	judged := *b
	judged.Target.Endpoints = slices.DeleteFunc(slices.Clone(b.Target.Endpoints), func(a netip.Addr) bool { return !permits(a) })
	if !slices.ContainsFunc(b.Names, func(name string) bool {
		return o.policy.Allow.MatchHost(name, b.Port) && o.policy.Check(net.JoinHostPort(name, strconv.Itoa(int(b.Port)))) == nil
	}) {
		judged.Target.Selector = nil
	}
	o.openBackend(judged)
}

// openBackend opens the Target of b, without its Deny and Metadata addresses.
func (o *opener) openBackend(b Backend) {
	// Decide knows the NAT64 forms of both.
	onlyDeny := netutil.Policy{Posture: netutil.Unrestricted(), Deny: o.policy.Deny, NAT64: o.policy.NAT64}
	b.Target.Endpoints = slices.DeleteFunc(slices.Clone(b.Target.Endpoints), func(addr netip.Addr) bool {
		d := onlyDeny.Decide("", netip.AddrPortFrom(addr, uint16(b.Target.Port.IntVal)))
		return !d.Allowed || d.Class == netutil.Metadata
	})
	o.rules.addTarget(b.Target, b.Protocol)
}
