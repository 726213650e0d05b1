package netpol

import (
	"iter"

	"github.com/dialfence/dialfence/allowlist"
)

// A denyList is Policy.Deny, indexed so that it can be subtracted from each
// permitted set of addresses without reading the whole list again.
type denyList struct {
	names nameTable
	addrs *denyTree
}

func newDenyList(list allowlist.List, domain string, translators translators) denyList {
	names := newNameTable(domain)
	var addressEntries []allowlist.Entry
	for e := range list.All() {
		if e.Name() != "" {
			names.add(patternOf(e), portsOf(e))
		} else {
			addressEntries = append(addressEntries, e)
		}
	}
	return denyList{names, newDenyTree(allPorts, addressEntries, translators)}
}

// subtract removes the denied addresses from addrs, and yields what is left on
// each part of ports. A remainder may be yielded more than once, and is never empty.
func (d denyList) subtract(addrs addrSet, ports portSet) iter.Seq2[*remainder, portSet] {
	return func(yield func(*remainder, portSet) bool) {
		d.addrs.subtract(&remainder{addrs: addrs}, ports, yield)
	}
}

// coversAddrs reports whether every address of e is denied on all of ports.
func (d denyList) coversAddrs(e allowlist.Entry, ports portSet) bool {
	for range d.subtract(entrySet(e), ports) {
		return false
	}
	return true
}

// A denyTree is a segment tree over ports. The root stands for all ports, and
// each child for half of its parent's. An entry is stored in the highest nodes
// that its ports cover completely, so the addresses denied on one port are
// those on the path from the root to that port.
type denyTree struct {
	ports     portRange
	here      addrSet   // denied on all of ports
	below     addrSet   // stored in the nodes below this one
	low, high *denyTree // nil if nothing is stored below
}

func newDenyTree(ports portRange, entries []allowlist.Entry, translators translators) *denyTree {
	middle := (ports.first + ports.last) / 2
	var here, low, high []allowlist.Entry
	for _, e := range entries {
		denied := portsOf(e)
		if denied.first <= ports.first && ports.last <= denied.last {
			here = append(here, e)
			continue
		}
		if denied.first <= middle {
			low = append(low, e)
		}
		if denied.last > middle {
			high = append(high, e)
		}
	}

	t := &denyTree{ports: ports}
	if len(here) > 0 {
		t.here = translators.deniedDestinations(entrySet(here...))
	}
	if len(low)+len(high) > 0 {
		t.low = newDenyTree(portRange{ports.first, middle}, low, translators)
		t.high = newDenyTree(portRange{middle + 1, ports.last}, high, translators)
		t.below = t.low.all().union(t.high.all())
	}
	return t
}

// all returns the addresses that are stored in t and below it.
func (t *denyTree) all() addrSet { return t.here.union(t.below) }

// subtract is denyList.subtract for the ports of t. It reports false if yield did.
func (t *denyTree) subtract(from *remainder, ports portSet, yield func(*remainder, portSet) bool) bool {
	if ports = ports.intersect(portSet{t.ports}); len(ports) == 0 {
		return true
	}
	left := from.without(t.here)
	switch {
	case len(left.addrs) == 0:
		return true
	case !left.addrs.overlaps(t.below):
		return yield(left, ports)
	}
	return t.low.subtract(left, ports, yield) && t.high.subtract(left, ports, yield)
}

// A remainder is what is left of a permitted set. It remembers its subtractions,
// because Deny often has the same addresses on many ports.
type remainder struct {
	addrs   addrSet
	smaller map[string]*remainder // by the key of the addresses that were removed
}

func (r *remainder) without(denied addrSet) *remainder {
	removed := r.addrs.intersect(denied)
	if len(removed) == 0 {
		return r
	}
	if r.smaller == nil {
		r.smaller = map[string]*remainder{}
	}
	key := removed.key()
	if r.smaller[key] == nil {
		r.smaller[key] = &remainder{addrs: r.addrs.minus(removed)}
	}
	return r.smaller[key]
}
