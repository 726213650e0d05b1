package policymodel

import (
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// A Level says how open a name or an address is on one port. Decide permits a
// destination if the level of its name is at least the level of its address.
//
// For example, under PublicOnly, 1.1.1.1 is Unlisted and 10.0.0.1 is Listed. Adding
// a.example.com to Allow raises that name from Unlisted to Listed, so it reaches 10.0.0.1.
type Level uint8

// The levels, in ascending order.
const (
	Blocked         Level = iota // a name that is refused whatever it resolves to
	Unlisted                     // any other name that is not listed, and no name at all
	Listed                       // a listed name
	ListedLocalhost              // a listed name that also reaches loopback
	Unreachable                  // an address that no name reaches
)

// A Probe asks a policy about names and addresses separately. Decide takes both, so
// the Probe calls it on copies of the policy in which the other cannot be the reason.
type Probe struct {
	Policy *netutil.Policy

	names netutil.Policy // has its name entries, and permits no address for another reason
	named netutil.Policy // permits just the addresses that its listed names reach, before Deny
}

// These are only passed to Decide.
var (
	loopbackAddr = netip.MustParseAddr("127.0.0.1")
	probeNames   = allowlist.MustParse(listedName + ",localhost")
)

const listedName = "listed.invalid"

func newProbe(p *netutil.Policy) *Probe {
	names := netutil.Policy{
		Posture: netutil.Posture{ListedNamesOnly: p.Posture.ListedNamesOnly}, NamesWithin: new(allowlist.List),
		Allow: namesOf(p.Allow, Allow), Deny: namesOf(p.Deny, Deny),
		Scopes: map[string]allowlist.List{}, Cluster: netutil.Cluster{Domain: p.Cluster.Domain},
	}
	known := map[allowlist.List]allowlist.List{}
	for scope, grant := range p.Scopes {
		if _, ok := known[grant]; !ok {
			known[grant] = namesOf(grant, Allow)
		}
		names.Scopes[scope] = known[grant]
	}
	return &Probe{Policy: p, names: names, named: namedPolicy(p, p.NamesWithin)}
}

// namedPolicy returns a policy that permits only what probeNames reach under p, with this NamesWithin.
func namedPolicy(p *netutil.Policy, within *allowlist.List) netutil.Policy {
	return netutil.Policy{Posture: netutil.Posture{Named: p.Posture.Named}, Allow: probeNames, NamesWithin: within, NAT64: p.NAT64, Cluster: p.Cluster}
}

// namesOf returns a List that matches the same names as entries, and no address.
func namesOf(entries allowlist.List, list List) allowlist.List {
	keywords := map[allowlist.Entry]bool{}
	for _, e := range entries.Keywords() {
		keywords[e] = list == Deny
	}
	var text strings.Builder
	for e := range entries.All() {
		switch name := e.Name(); {
		case keywords[e]:
			text.WriteString(strings.Replace(e.String(), name, name+".", 1) + ",") // with a dot it is only a name
		case name != "":
			text.WriteString(e.String() + ",")
		}
	}
	return allowlist.MustParse(text.String())
}

func listOf(entries ...allowlist.Entry) allowlist.List {
	texts := make([]string, len(entries))
	for i, e := range entries {
		texts[i] = e.String()
	}
	return allowlist.MustParse(strings.Join(texts, ","))
}

// Level returns the level of a region's hosts on a port.
func (p *Probe) Level(v *View, region Region, port uint16) Level {
	if region.Addr.IsValid() {
		return p.addrLevel(v, netip.AddrPortFrom(region.Addr, port))
	}
	return nameLevel(&p.names, v, region.Name, port)
}

// nameLevel reads a name's level from the step at which Decide stops for it.
func nameLevel(names *netutil.Policy, v *View, name string, port uint16) Level {
	switch names.Scope(v.Scopes[0]).Decide(name, netip.AddrPortFrom(loopbackAddr, port)).Reason {
	case netutil.ReasonClass:
		return Unlisted
	case netutil.ReasonOutsideNamesWithin:
		return Listed
	case netutil.ReasonNameListed:
		return ListedLocalhost
	default:
		return Blocked
	}
}

func (p *Probe) addrLevel(v *View, addr netip.AddrPort) Level {
	switch d := p.Policy.Scope(v.Scopes[0]).Decide("", addr); {
	case d.Allowed:
		return Unlisted
	case d.Reason == netutil.ReasonDenyListed:
		return Unreachable
	case p.NamesReach(addr):
		return Listed
	case p.named.Decide("localhost", addr).Allowed:
		return ListedLocalhost
	}
	return Unreachable
}

// NamesReach reports whether a listed name may resolve to addr, leaving Deny aside.
func (p *Probe) NamesReach(addr netip.AddrPort) bool { return p.named.Decide(listedName, addr).Allowed }

// ListsAddr reports whether an address entry permits addr, leaving Deny aside.
func (p *Probe) ListsAddr(v *View, addr netip.AddrPort) bool {
	undenied := *p.Policy
	undenied.Deny = allowlist.List{}
	return undenied.Scope(v.Scopes[0]).Decide("", addr).Listed
}

// ListsName reports whether Allow and Deny would match a name, each by itself, in a
// cluster with this domain.
func (p *Probe) ListsName(v *View, name string, port uint16, domain string) (allow, deny bool) {
	names := p.names
	names.Cluster.Domain, names.Posture.ListedNamesOnly = domain, false
	level := nameLevel(&names, v, name, port)
	if deny = level == Blocked; deny {
		names.Deny = allowlist.List{}
		level = nameLevel(&names, v, name, port)
	}
	return level >= Listed, deny
}

// Matches reports whether a rule applies to a region under this policy's settings.
func (p *Probe) Matches(r *Rule, region Region) bool {
	if region.Pattern != "" && region.Pattern == PatternOf(r.Entry) {
		return true
	}
	alone := netutil.Policy{Posture: netutil.Unrestricted(), NAT64: p.Policy.NAT64, Cluster: p.Policy.Cluster}
	if r.List == Deny || r.List == ClusterRanges {
		alone.Deny = listOf(r.Entry)
	} else {
		alone.Allow = listOf(r.Entry)
	}
	addr := region.Addr
	if !addr.IsValid() {
		addr = loopbackAddr
	}
	return !alone.Decide(region.Name, netip.AddrPortFrom(addr, r.Ports.First)).Entry.IsZero()
}
