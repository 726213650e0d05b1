package allowlist

import (
	"iter"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"github.com/dialfence/dialfence/internal/addrmap"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/portset"
)

// A nameIndex finds the name entry for a name and a port.
type nameIndex struct {
	entries          []entry // in canonical order
	exact, wildcards map[string]nameGroup
	// highestEnd[i] is the entry with the highest last port, among those of i's
	// group up to and including i. Entries are sorted by first port, so if any
	// entry that starts at or below a port contains it, this one does.
	highestEnd []int32
	// wildcardLens[n] says that some wildcard's name has n bytes. A lookup
	// skips the suffixes of other lengths without hashing them.
	wildcardLens [host.MaxName + 1]bool
	// afterStarLens is the same for what follows the * of a name such as sts.*.amazonaws.com.
	// Those names are in exact, as they are written. It is nil if there are none.
	afterStarLens *[host.MaxName + 1]bool
}

// A nameGroup is entries[start:end], which differ only in ports and trailing dot.
type nameGroup struct {
	start, end int32
	ports      portset.Range // of entries[start]; usually all that a lookup needs
	rooted     bool          // some entry has a trailing dot
}

func newNameIndex(entries []entry) nameIndex {
	wildcards := 0
	for i := range entries {
		if entries[i].wildcard {
			wildcards++
		}
	}
	x := nameIndex{
		entries:    entries,
		exact:      make(map[string]nameGroup, len(entries)-wildcards),
		wildcards:  make(map[string]nameGroup, wildcards),
		highestEnd: make([]int32, len(entries)),
	}
	for start := int32(0); int(start) < len(entries); {
		first, g := &entries[start], x.group(start)
		if first.wildcard {
			x.wildcards[first.name] = g
			x.wildcardLens[len(first.name)] = true
		} else {
			x.exact[first.name] = g
		}
		if _, after, ok := strings.Cut(first.name, "*"); ok {
			if x.afterStarLens == nil {
				x.afterStarLens = new([host.MaxName + 1]bool)
			}
			x.afterStarLens[len(after)] = true
		}
		start = g.end
	}
	return x
}

// group returns the group that begins at entries[start], and fills in its part of highestEnd.
func (x *nameIndex) group(start int32) nameGroup {
	first := &x.entries[start]
	g := nameGroup{start: start, end: start, ports: first.ports}
	for highest := start; int(g.end) < len(x.entries); g.end++ {
		e := &x.entries[g.end]
		if e.name != first.name || e.wildcard != first.wildcard {
			break
		}
		if e.ports.Last > x.entries[highest].ports.Last {
			highest = g.end
		}
		x.highestEnd[g.end] = highest
		g.rooted = g.rooted || e.rooted
	}
	return g
}

// lookup returns the most specific entry for a name that host.IsName accepts, or nil.
func (x *nameIndex) lookup(name string, port uint16, rootedOnly bool) *entry {
	if len(x.entries) == 0 {
		return nil
	}
	var buf [host.MaxName]byte
	return x.lookupLower(appendLower(buf[:0], strings.TrimSuffix(name, ".")), port, rootedOnly)
}

// lookupOtherSpelling is lookup for the spelling of a Service's name that name
// does not use. It returns nil if name is not that of a Service.
func (x *nameIndex) lookupOtherSpelling(name, domain string, port uint16) *entry {
	short, ok := host.ShortServiceName(name, domain)
	if !ok {
		return nil
	}
	var buf [host.MaxName]byte
	other := appendLower(buf[:0], short)
	if len(short) == len(strings.TrimSuffix(name, ".")) {
		other = appendLower(append(other, '.'), strings.TrimSuffix(domain, "."))
	}
	return x.lookupLower(other, port, false)
}

// lookupShortService is lookup for name.svc and name.svc.<domain>, among the
// entries that spell out a label of name.
func (x *nameIndex) lookupShortService(name, domain string, port uint16) *entry {
	var buf [host.MaxName]byte
	service := appendLower(buf[:0], strings.TrimSuffix(name, "."))
	nameLen := len(service)
	for _, suffix := range [...]string{"svc", strings.TrimSuffix(domain, ".")} {
		service = appendLower(append(service, '.'), suffix)
		if e := x.lookupLower(service, port, false); e != nil && (!e.wildcard || len(e.name) > len(service)-nameLen) {
			return e
		}
	}
	return nil
}

// appendLower appends an ASCII name in lower case. With a buffer on the
// caller's stack it does not allocate, as strings.ToLower would.
func appendLower(b []byte, name string) []byte {
	b = append(b, name...)
	added := b[len(b)-len(name):]
	for i, c := range added {
		if 'A' <= c && c <= 'Z' {
			added[i] = c + 'a' - 'A'
		}
	}
	return b
}

// lookupLower is lookup for a name in lower case and without a trailing dot.
func (x *nameIndex) lookupLower(lower []byte, port uint16, rootedOnly bool) *entry {
	if e := x.find(x.exact, lower, port, rootedOnly); e != nil {
		return e
	}
	if x.afterStarLens != nil {
		if e := x.lookupInnerStar(lower, port, rootedOnly); e != nil {
			return e
		}
	}
	for i, c := range lower {
		if suffix := lower[i+1:]; c == '.' && len(suffix) <= host.MaxName && x.wildcardLens[len(suffix)] {
			if e := x.find(x.wildcards, suffix, port, rootedOnly); e != nil {
				return e
			}
		}
	}
	return nil
}

// lookupInnerStar is lookupLower among the entries with a * inside the name.
func (x *nameIndex) lookupInnerStar(lower []byte, port uint16, rootedOnly bool) *entry {
	var buf [host.MaxName]byte
	start := 0 // of the label that ends at i
	for i, c := range lower {
		if c != '.' {
			continue
		}
		if after := lower[i:]; start > 0 && len(after) <= host.MaxName && x.afterStarLens[len(after)] {
			key := append(append(append(buf[:0], lower[:start]...), '*'), after...)
			if e := x.find(x.exact, key, port, rootedOnly); e != nil {
				return e
			}
		}
		start = i + 1
	}
	return nil
}

// find returns the entry for port in the group that key names, or nil.
func (x *nameIndex) find(groups map[string]nameGroup, key []byte, port uint16, rootedOnly bool) *entry {
	g, ok := groups[string(key)]
	if !ok || rootedOnly && !g.rooted {
		return nil
	}
	if g.ports.Contains(port) {
		return &x.entries[g.start]
	}
	group := x.entries[g.start:g.end]
	started := sort.Search(len(group), func(i int) bool { return group[i].ports.First > port })
	if started == 0 {
		return nil
	}
	if e := &x.entries[x.highestEnd[int(g.start)+started-1]]; e.ports.Contains(port) {
		return e
	}
	return nil
}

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
			x.boundaries = append(x.boundaries, int(ports.First), int(ports.Last)+1)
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
		for lo, hi := x.leaf(int(ports.First)), x.leaf(int(ports.Last)+1); lo < hi; lo, hi = (lo+1)/2, hi/2 {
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
