package netpol

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// A pattern is a name, or every name below it.
type pattern struct {
	name     string
	wildcard bool
}

func patternOf(e allowlist.Entry) pattern { return pattern{e.Name(), e.Wildcard()} }

// covers yields every pattern that matches all that p matches, p included.
func (p pattern) covers() iter.Seq[pattern] {
	return func(yield func(pattern) bool) {
		for more := true; more && yield(p); p.wildcard = true {
			_, p.name, more = strings.Cut(p.name, ".")
		}
	}
}

// overlaps reports whether some name matches both patterns.
func (p pattern) overlaps(q pattern) bool {
	return slices.Contains(slices.Collect(p.covers()), q) || slices.Contains(slices.Collect(q.covers()), p)
}

// A looseName is a name entry that may lead anywhere in NamesWithin.
type looseName struct {
	entry  allowlist.Entry
	ports  portSet
	backed bool // a wildcard for which some names have a Backend
}

// openNameEntries opens NamesWithin for the names that need it, and reports the
// names that nothing accounts for. Backends are opened elsewhere.
func (o *opener) openNameEntries() {
	o.openNames(everyAddr, o.direct.ports)

	known := len(o.lacking)
	for _, b := range o.direct.answers {
		o.openNames(b.addrs, func(name pattern) portSet { return portSet{b.ports}.minus(o.direct.ports(name)) })
	}
	o.lacksPastProxy = o.lacksPastProxy || len(o.lacking) > known
}

// openNames is openNameEntries for the direct connections to reach, which each
// name makes on its directPorts.
func (o *opener) openNames(reach addrSet, directPorts func(pattern) portSet) {
	classes := o.policy.Posture.Named & classesIn(reach) &^ netutil.Loopback
	var (
		loose []looseName
		named []*Backend
	)
	for e := range o.policy.Allow.All() {
		name := patternOf(e)
		if e.Name() == "" || name == (pattern{name: "localhost"}) {
			continue
		}
		ports := portSet{portsOf(e)}.minus(o.deny.portsOfName(name)).intersect(directPorts(name))
		backends := o.behind(e, ports, o.protocols)
		named = append(named, backends...)
		switch backed := len(backends) > 0; {
		case len(ports) == 0 || backed && !e.Wildcard():
		case o.policy.NamesWithin != nil:
			loose = append(loose, looseName{e, ports, backed})
		case !backed && !o.postureCovers(classes, ports):
			o.lacks(e)
		}
	}
	if len(loose) > 0 {
		o.openNamesWithin(loose, named, reach)
	}
}

// postureCovers reports whether a name that leads to these classes and ports adds nothing to the posture.
func (o *opener) postureCovers(classes netutil.Class, ports portSet) bool {
	return classes == 0 || classes&^o.policy.Posture.Unlisted == 0 && len(ports.minus(o.unlistedPorts())) == 0
}

// openNamesWithin opens the part of NamesWithin in reach, on the ports of the
// loose names. named has the Backends that name entries match.
func (o *opener) openNamesWithin(loose []looseName, named []*Backend, reach addrSet) {
	var wanted []portRange
	for _, name := range loose {
		wanted = append(wanted, name.ports...)
	}
	namePorts := newPortSet(wanted...)

	// A range of ClusterIPs does not say which Service a name leads to, and all of
	// them would be far more than the admin means. Only a name's Backend can say.
	var opened, vague []portRange
	byPorts := map[portRange][]allowlist.Entry{}
	for e := range o.policy.NamesWithin.All() {
		ports := namePorts.intersect(portSet{portsOf(e)})
		switch addrs := rangeOf(e); {
		case len(ports) == 0:
			continue
		case !o.isService(e):
			byPorts[portsOf(e)] = append(byPorts[portsOf(e)], e)
		case !reach.OverlapsRange(addrs) || o.deny.coversAddrs(e, ports):
			continue
		case addrs.From() == addrs.To():
			o.openClusterIP(e, ports, named)
		default:
			if !anyMayBeIn(named, e) {
				o.lacks(e)
			}
			vague = append(vague, portsOf(e))
			continue
		}
		opened = append(opened, portsOf(e))
	}
	for _, ports := range slices.SortedFunc(maps.Keys(byPorts), portRange.compare) {
		o.openGrant(listedGrant(byPorts[ports], false), namePorts.intersect(portSet{ports}), reach)
	}

	openedPorts, vaguePorts := newPortSet(opened...), newPortSet(vague...)
	for _, name := range loose {
		onlyAService := len(name.ports.intersect(openedPorts)) == 0 || isServiceName(name.entry.Name())
		if !name.backed && onlyAService && len(name.ports.intersect(vaguePorts)) > 0 {
			o.lacks(name.entry)
		}
	}
}

// openClusterIP opens the Backends of an entry of NamesWithin for one ClusterIP.
func (o *opener) openClusterIP(e allowlist.Entry, ports portSet, named []*Backend) {
	backends := o.behind(e, ports, o.protocols)
	if len(backends) == 0 && !anyMayBeIn(named, e) {
		o.lacks(e)
	}
	for _, b := range backends {
		if !o.policy.Deny.MatchAddr(netip.AddrPortFrom(rangeOf(e).From(), b.Port)) {
			o.openBackend(*b)
		}
	}
}

// anyMayBeIn reports whether an entry may be there for one of backends: it holds
// the ClusterIP, or that is not known.
func anyMayBeIn(backends []*Backend, e allowlist.Entry) bool {
	return slices.ContainsFunc(backends, func(b *Backend) bool {
		return len(b.ClusterIPs) == 0 && len(b.Target.Selector) > 0 || slices.ContainsFunc(b.ClusterIPs, rangeOf(e).Contains)
	})
}

func isServiceName(name string) bool { return strings.Contains(name+".", ".svc.") }
