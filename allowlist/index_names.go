package allowlist

import (
	"sort"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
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
}

// A nameGroup is entries[start:end], which differ only in ports and trailing dot.
type nameGroup struct {
	start, end int32
	ports      portRange // of entries[start]; usually all that a lookup needs
	rooted     bool      // some entry has a trailing dot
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
		if e.ports.last > x.entries[highest].ports.last {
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
// entries that spell out the last label of name.
func (x *nameIndex) lookupShortService(name, domain string, port uint16) *entry {
	var buf [host.MaxName]byte
	service := appendLower(buf[:0], strings.TrimSuffix(name, "."))
	nameLen := len(service)
	for _, suffix := range [...]string{"svc", strings.TrimSuffix(domain, ".")} {
		service = appendLower(append(service, '.'), suffix)
		if e := x.lookupLower(service, port, false); e != nil && len(e.name) > len(service)-nameLen {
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
	if g, ok := x.exact[string(lower)]; ok && (g.rooted || !rootedOnly) {
		if e := x.onPort(g, port); e != nil {
			return e
		}
	}
	for i, c := range lower {
		if suffix := lower[i+1:]; c == '.' && len(suffix) <= host.MaxName && x.wildcardLens[len(suffix)] {
			if g, ok := x.wildcards[string(suffix)]; ok && (g.rooted || !rootedOnly) {
				if e := x.onPort(g, port); e != nil {
					return e
				}
			}
		}
	}
	return nil
}

func (x *nameIndex) onPort(g nameGroup, port uint16) *entry {
	if g.ports.contains(port) {
		return &x.entries[g.start]
	}
	group := x.entries[g.start:g.end]
	started := sort.Search(len(group), func(i int) bool { return group[i].ports.first > port })
	if started == 0 {
		return nil
	}
	if e := &x.entries[x.highestEnd[int(g.start)+started-1]]; e.ports.contains(port) {
		return e
	}
	return nil
}
