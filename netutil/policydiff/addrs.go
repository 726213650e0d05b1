package policydiff

import (
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

// An addrSpace has an address for each group of addresses that neither policy tells apart.
type addrSpace struct {
	*comparison
	addrs []netip.Addr
	rules intervalTree[netip.Addr, *rule]

	// namesOnly has, for each side, a policy that reaches just what a listed name
	// does there. Asking it avoids a second copy of the logic of Decide.
	namesOnly [2]netutil.Policy

	unlistedPortStarts []int // ascending; where a port of either UnlistedPorts starts or has just ended
}

// listedProbe is a name that namesOnly lists.
const listedProbe = "listed.invalid"

var probeNames = allowlist.MustParse(listedProbe + ",localhost")

func newAddrSpace(c *comparison) *addrSpace {
	a := &addrSpace{comparison: c}
	var intervals []interval[netip.Addr, *rule]
	var starts []netip.Addr
	for _, r := range c.rules {
		if first, last := r.entry.Range(); first.IsValid() {
			intervals = append(intervals, interval[netip.Addr, *rule]{first: first, last: last, value: r})
			starts = append(starts, first, last.Next())
		}
	}
	a.rules = newIntervalTree(intervals, netip.Addr.Compare, func(*rule) int { return 0 })
	a.addrs = representatives(starts, c.policies)

	for s, p := range c.policies {
		a.namesOnly[s] = netutil.Policy{
			Posture: netutil.Posture{Named: p.Posture.Named}, Allow: probeNames,
			NamesWithin: p.NamesWithin, NAT64: p.NAT64, Cluster: p.Cluster,
		}
		for _, port := range p.UnlistedPorts {
			a.unlistedPortStarts = append(a.unlistedPortStarts, int(port), int(port)+1)
		}
	}
	slices.Sort(a.unlistedPortStarts)
	a.unlistedPortStarts = slices.Compact(a.unlistedPortStarts)
	return a
}

func (a *addrSpace) len() int { return len(a.addrs) }

// A translation is how NAT64 applies to an address under one policy. It is zero if it does not.
type translation struct {
	prefix netip.Prefix
	inner  netip.Addr
}

func (a *addrSpace) translation(i int, s side) translation {
	addr := a.addrs[i]
	prefix, ok := nat64.Match(a.policies[s].NAT64, addr)
	if !ok || prefix != nat64.WellKnown && netutil.Classify(addr) == netutil.Metadata {
		return translation{}
	}
	inner, _ := nat64.Extract(prefix, addr)
	return translation{prefix, inner}
}

// effective returns the address that Allow and NamesWithin are matched against.
func (a *addrSpace) effective(i int, s side) netip.Addr {
	if inner := a.translation(i, s).inner; inner.IsValid() && a.policies[s].Classify(a.addrs[i]) != netutil.Reserved {
		return inner
	}
	return a.addrs[i]
}

func (a *addrSpace) appendRules(rules []*rule, i int) []*rule {
	forms := [3]netip.Addr{a.addrs[i], a.translation(i, oldSide).inner, a.translation(i, newSide).inner}
	for j, form := range forms {
		if !form.IsValid() || slices.Contains(forms[:j], form) {
			continue
		}
		for found := range a.rules.overlapping(form, form) {
			rules = append(rules, found.value)
		}
	}
	return rules
}

func (a *addrSpace) matches(r *rule, i int, s side) bool {
	first, last := r.entry.Range()
	has := func(addr netip.Addr) bool { return first.Compare(addr) <= 0 && addr.Compare(last) <= 0 }
	switch {
	case r.list == denyList || r.list == clusterRangesList:
		return has(a.addrs[i]) || has(a.translation(i, s).inner)
	case first != last && a.policies[s].Classify(a.addrs[i]) == netutil.Metadata:
		return false
	}
	return has(a.effective(i, s))
}

// level returns the level of an address on a port, and the decision on it when it is given literally.
func (a *addrSpace) level(v *view, addr netip.AddrPort, s side) (level, netutil.Reason) {
	switch d := v.policies[s].Decide("", addr); {
	case d.Allowed:
		return unlisted, d.Reason
	case d.Reason == netutil.ReasonDenyListed || d.Reason == netutil.ReasonInvalid:
		return unreachable, d.Reason
	case a.namesOnly[s].Decide(listedProbe, addr).Allowed:
		return listed, d.Reason
	case d.Class == netutil.Loopback && a.namesOnly[s].Decide("localhost", addr).Allowed:
		return listedLocalhost, d.Reason
	default:
		return unreachable, d.Reason
	}
}

func (a *addrSpace) appendCells(cells []cell, v *view, i int, ports portRange) []cell {
	for {
		cl, byPosture := cell{ports: ports}, false
		for _, s := range bothSides {
			var reason netutil.Reason
			cl.levels[s], reason = a.level(v, netip.AddrPortFrom(a.addrs[i], ports.first), s)
			byPosture = byPosture || reason == netutil.ReasonPosture || reason == netutil.ReasonPort
		}
		// Where the posture decides, UnlistedPorts divides the range further.
		next, _ := slices.BinarySearch(a.unlistedPortStarts, int(ports.first)+1)
		if !byPosture || next == len(a.unlistedPortStarts) || a.unlistedPortStarts[next] > int(ports.last) {
			return append(cells, cl)
		}
		ports.first = uint16(a.unlistedPortStarts[next])
		cl.ports.last = ports.first - 1
		cells = append(cells, cl)
	}
}

func (a *addrSpace) causes(v *view, i int, cl cell, s side) (found causes) {
	addr, other := netip.AddrPortFrom(a.addrs[i], cl.ports.first), s.other()
	open, closed := v.policies[s].Decide("", addr), v.policies[other].Decide("", addr)
	found.lists[denyList] = closed.Reason == netutil.ReasonDenyListed
	if open.Class != closed.Class || a.translation(i, s).inner != a.translation(i, other).inner {
		found.settings = a.nat64Causes(i)
		found.lists[clusterRangesList] = open.Class != closed.Class && (!open.Listed || a.effective(i, s) != a.effective(i, other))
	}

	switch {
	case open.Listed:
		found.lists[allowList] = !a.isListed(v, i, addr.Port(), other)
	case open.Allowed:
		found.settings = append(found.settings, a.postureCauses(open.Class, addr.Port(), other)...)
	case cl.levels[s] == listed && !a.namesOnly[other].Decide(listedProbe, addr).Allowed:
		found.lists[namesWithinList] = true
		found.settings = append(found.settings, a.namedCauses(open.Class, other)...)
	}
	return found
}

// isListed reports whether an address entry permits an address, leaving Deny aside.
func (a *addrSpace) isListed(v *view, i int, port uint16, s side) bool {
	p := a.policies[s]
	for _, list := range [2]allowlist.List{p.Allow, v.grants[s]} {
		entriesOnly := netutil.Policy{Allow: list, NAT64: p.NAT64, Cluster: p.Cluster}
		if entriesOnly.Decide("", netip.AddrPortFrom(a.addrs[i], port)).Allowed {
			return true
		}
	}
	return false
}

// nat64Causes returns the prefixes that translate an address and that only one policy declares.
func (a *addrSpace) nat64Causes(i int) (found []setting) {
	for _, s := range bothSides {
		prefix := a.translation(i, s).prefix
		if slices.Contains(a.policies[s].NAT64, prefix) && !slices.Contains(a.policies[s.other()].NAT64, prefix) {
			found = append(found, setting{kind: nat64Setting, prefix: prefix})
		}
	}
	return found
}

// postureCauses says why the posture of one side does not reach a class on a port.
func (a *addrSpace) postureCauses(class netutil.Class, port uint16, closed side) (found []setting) {
	p := a.policies[closed]
	if p.Posture.Unlisted&class == 0 {
		found = append(found, setting{kind: unlistedSetting, class: class})
	}
	if len(p.UnlistedPorts) > 0 && !slices.Contains(p.UnlistedPorts, port) {
		if len(a.policies[closed.other()].UnlistedPorts) == 0 {
			port = 0
		}
		found = append(found, setting{kind: unlistedPortSetting, port: port})
	}
	return found
}

// namedCauses says which setting keeps the listed names of one side from a class, if one does.
func (a *addrSpace) namedCauses(class netutil.Class, closed side) []setting {
	switch p := a.policies[closed]; {
	case (p.NamesWithin == nil) != (a.policies[closed.other()].NamesWithin == nil):
		return []setting{{kind: namesWithinSetting}}
	case p.NamesWithin == nil && p.Posture.Named&class == 0:
		return []setting{{kind: namedSetting, class: class}}
	}
	return nil
}
