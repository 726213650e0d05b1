package policydiff

// This file decides which changes get the blame for a difference. Whether there is one does not depend on it.

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/netutil"
)

// causes are the kinds of change that may explain a cell.
type causes struct {
	lists    [len(listNames)]bool // the changed entries of these lists that match the cell
	settings []setting
}

// A setting is a change to something other than the entries of a list.
type setting struct {
	rank int // orders the result: one of the constants below, plus a class or a port
	text string
}

const (
	unlistedRank = iota << 16
	namedRank
	listedNamesOnlyRank
	unlistedPortRank
	namesWithinRank
	nat64Rank
	domainRank
)

func (c *causes) add(rank int, format string, args ...any) {
	c.settings = append(c.settings, setting{rank, fmt.Sprintf(format, args...)})
}

// canOpen reports whether a rule is a change that can make side s permit more than the other.
func canOpen(r *policymodel.Rule, s side) bool {
	switch {
	case r.In[oldSide] == r.In[newSide]:
		return false
	case r.List == policymodel.ClusterRanges:
		return true // either class may be the more open one
	case r.List == policymodel.Deny:
		return !r.In[s]
	}
	return r.In[s]
}

// causes says what may make a cell more open on side s than on the other.
func (c *comparison) causes(v *policymodel.View, region policymodel.Region, cl cell, s side) causes {
	if region.Addr.IsValid() {
		return c.addrCauses(v, netip.AddrPortFrom(region.Addr, cl.ports.First), cl.levels[s], s)
	}
	return c.nameCauses(v, region.Name, cl.ports.First, s)
}

func (c *comparison) nameCauses(v *policymodel.View, name string, port uint16, s side) (found causes) {
	open, closed := c.Probes[s], c.Probes[s.other()]
	openAllow, _ := open.ListsName(v, name, port, open.Policy.Cluster.Domain)
	closedAllow, closedDeny := closed.ListsName(v, name, port, closed.Policy.Cluster.Domain)
	found.lists[policymodel.Deny] = closedDeny
	// A trailing dot in Allow says that the name is not the short form of a denied Service.
	found.lists[policymodel.Allow] = !closedAllow || closedDeny && open.Policy.Allow.Rooted(name, port) && !closed.Policy.Allow.Rooted(name, port)
	if !closedAllow && !openAllow && closed.Policy.Posture.ListedNamesOnly {
		found.add(listedNamesOnlyRank, "posture: a name %s has to be listed", nowOrNoLonger(s == oldSide))
	}

	was, now := c.Probes[oldSide].Policy.Cluster.Domain, c.Probes[newSide].Policy.Cluster.Domain
	dependsOnDomain := func(p *policymodel.Probe) bool {
		oldAllow, oldDeny := p.ListsName(v, name, port, was)
		newAllow, newDeny := p.ListsName(v, name, port, now)
		return oldAllow != newAllow || oldDeny != newDeny
	}
	if was != now && slices.ContainsFunc(c.Probes, dependsOnDomain) {
		found.add(domainRank, "cluster.domain: it changes from %q to %q", was, now)
	}
	return found
}

func (c *comparison) addrCauses(v *policymodel.View, addr netip.AddrPort, level policymodel.Level, s side) (found causes) {
	open, closed := c.Probes[s], c.Probes[s.other()]
	d, refusal := open.Policy.Scope(v.Scopes[0]).Decide("", addr), closed.Policy.Scope(v.Scopes[0]).Decide("", addr)
	found.lists[policymodel.Deny] = refusal.Reason == netutil.ReasonDenyListed

	openPrefix, openInner := open.Translation(addr.Addr())
	closedPrefix, closedInner := closed.Translation(addr.Addr())
	if d.Class != refusal.Class || openInner != closedInner {
		for _, prefix := range []netip.Prefix{openPrefix, closedPrefix} {
			if declared := slices.Contains(c.Probes[newSide].Policy.NAT64, prefix); declared != slices.Contains(c.Probes[oldSide].Policy.NAT64, prefix) {
				found.add(nat64Rank, "nat64: %s is %s", prefix, addedOrRemoved(declared))
			}
		}
	}
	// The class matters to a listed address only under NAT64, or to a word in Deny.
	found.lists[policymodel.ClusterRanges] = d.Class != refusal.Class && (!d.Listed || openInner.IsValid() || found.lists[policymodel.Deny])

	isNew, posture := s == newSide, closed.Policy.Posture
	switch {
	case d.Listed:
		found.lists[policymodel.Allow] = !closed.ListsAddr(v, addr)
	case d.Allowed:
		if posture.Unlisted&d.Class == 0 {
			found.add(unlistedRank+int(d.Class), "posture: unlisted destinations %s reach %s addresses", nowOrNoLonger(isNew), d.Class)
		}
		withClosedPorts := *open.Policy
		withClosedPorts.UnlistedPorts = closed.Policy.UnlistedPorts
		switch {
		case withClosedPorts.Decide("", addr).Allowed:
		case len(open.Policy.UnlistedPorts) == 0:
			found.add(unlistedPortRank, "unlistedPorts: unlisted destinations are %s limited to some ports", nowOrNoLonger(!isNew))
		default:
			found.add(unlistedPortRank+int(addr.Port()), "unlistedPorts: %d is %s", addr.Port(), addedOrRemoved(isNew))
		}
	case level == policymodel.Listed && !closed.NamesReach(addr):
		found.lists[policymodel.NamesWithin] = true
		switch within := closed.Policy.NamesWithin != nil; {
		case within != (open.Policy.NamesWithin != nil):
			found.add(namesWithinRank, "namesWithin: it %s decides which addresses listed names reach", nowOrNoLonger(within != isNew))
		case !within && posture.Named&d.Class == 0:
			found.add(namedRank+int(d.Class), "posture: listed names %s reach %s addresses", nowOrNoLonger(isNew), d.Class)
		}
	}
	return found
}

func nowOrNoLonger(now bool) string {
	if now {
		return "now"
	}
	return "no longer"
}

func addedOrRemoved(added bool) string {
	if added {
		return "added"
	}
	return "removed"
}
