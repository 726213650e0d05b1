package allowlist

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/addrmap"
)

// An addrIndex finds the address entry for an address and a port.
//
// Entries without ports share one map. The others are in a segment tree over
// the ports that the list mentions, so that a lookup reads at most 18 maps
// however the port ranges overlap. A map's values are indexes into entries.
//
// For example, entries on 80 and on 80-90 give the boundaries 80, 81 and 91.
// The first entry is stored at the leaf for 80, and the second at the fewest
// nodes that cover the leaves for 80 and 81-90. A lookup of port 85 reads the
// maps from the leaf for 81-90 up to the root.
type addrIndex struct {
	entries []entry // in canonical order, so of two nested entries the later is the narrower
	anyPort addrmap.Map
	// boundaries are the ascending ports at which some port range starts or has just
	// ended. Leaf i of the tree, tree[len(boundaries)+i], is boundaries[i] up to the next boundary.
	boundaries []int
	tree       []*addrmap.Map // the parent of node n is n/2; nil for a node without entries
}

func newAddrIndex(entries []entry) addrIndex {
	x := addrIndex{entries: entries}
	for i := range entries {
		if ports := entries[i].ports; ports != anyPort {
			x.boundaries = append(x.boundaries, int(ports.first), int(ports.last)+1)
		}
	}
	slices.Sort(x.boundaries)
	x.boundaries = slices.Clone(slices.Compact(x.boundaries))

	var portless []int32
	members := make([][]int32, 2*len(x.boundaries))
	for i := range int32(len(entries)) {
		ports := entries[i].ports
		if ports == anyPort {
			portless = append(portless, i)
			continue
		}
		for lo, hi := x.leaf(int(ports.first)), x.leaf(int(ports.last)+1); lo < hi; lo, hi = (lo+1)/2, hi/2 {
			if lo%2 == 1 {
				members[lo] = append(members[lo], i)
			}
			if hi%2 == 1 {
				members[hi-1] = append(members[hi-1], i)
			}
		}
	}

	x.anyPort = x.newMap(portless)
	x.tree = make([]*addrmap.Map, len(members))
	for node := range members {
		if len(members[node]) > 0 {
			x.tree[node] = new(x.newMap(members[node]))
		}
	}
	return x
}

// newMap builds the map of some entries, in which a later entry wins.
func (x *addrIndex) newMap(members []int32) addrmap.Map {
	spans := make([]addrmap.Span, 0, len(members))
	for _, i := range slices.Backward(members) {
		addrs := x.entries[i].addrs
		spans = append(spans, addrmap.Span{From: addrs.From(), To: addrs.To(), Value: i})
	}
	return addrmap.New(spans)
}

// leaf returns the leaf of the tree that holds port, or 0 if port is below them all.
func (x *addrIndex) leaf(port int) int {
	i, found := slices.BinarySearch(x.boundaries, port)
	if !found {
		if i--; i < 0 {
			return 0
		}
	}
	return len(x.boundaries) + i
}

// maps yields the maps of the entries that match on port.
func (x *addrIndex) maps(port uint16) iter.Seq[*addrmap.Map] {
	return func(yield func(*addrmap.Map) bool) {
		if !yield(&x.anyPort) || len(x.boundaries) == 0 {
			return
		}
		for node := x.leaf(int(port)); node > 0; node /= 2 {
			if m := x.tree[node]; m != nil && !yield(m) {
				return
			}
		}
	}
}

func (x *addrIndex) lookup(addr netip.AddrPort) *entry {
	best := int32(addrmap.None)
	for m := range x.maps(addr.Port()) {
		best = max(best, m.Lookup(addr.Addr()))
	}
	if best == addrmap.None {
		return nil
	}
	return &x.entries[best]
}
