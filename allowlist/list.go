package allowlist

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"sync"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/portset"
)

// A List is a set of entries. It is immutable and safe to share between
// goroutines. The zero List is empty and matches nothing.
//
// A lookup never scans the entries, and does not allocate for an address or a
// well-formed ASCII name.
type List struct {
	set *set // nil if the List is empty
}

type set struct {
	entries  []entry // distinct, in canonical order
	names    nameIndex
	addrs    addrIndex
	keywords []keywordEntry

	// If unindexed is not nil, the fields above are filled in from it on first use. See List.Set.
	unindexed *batch[entry]
	once      sync.Once
}

// newList builds a List. It does not keep or change entries.
func newList(entries []entry) List {
	if len(entries) == 0 {
		return List{}
	}
	s := new(set)
	s.build(entries)
	return List{s}
}

func (s *set) build(entries []entry) {
	s.entries = canonicalize(entries)
	names := slices.IndexFunc(s.entries, func(e entry) bool { return e.name == "" })
	if names < 0 {
		names = len(s.entries)
	}
	s.names, s.addrs = newNameIndex(s.entries[:names]), newAddrIndex(s.entries[names:])
	s.keywords = findKeywords(s.entries[:names])
}

// indexed returns s with its entries and indexes filled in.
func (s *set) indexed() *set {
	if s.unindexed != nil {
		s.buildOnce()
	}
	return s
}

func (s *set) buildOnce() { s.once.Do(func() { s.build(s.unindexed.all()) }) }

// canonicalize sorts entries and merges duplicates. If one of them has a trailing dot,
// so does the result. A keyword stays beside its dotted twin, which means something else.
func canonicalize(entries []entry) []entry {
	order := make([]*entry, len(entries)) // pointers sort faster than the entries would
	for i := range entries {
		order[i] = &entries[i]
	}
	slices.SortFunc(order, func(a, b *entry) int {
		if c := compareEntries(a, b); c != 0 {
			return c
		}
		return compareBools(a.rooted, b.rooted)
	})
	distinct := make([]entry, 0, len(entries))
	for _, e := range order {
		if n := len(distinct); n > 0 && compareEntries(&distinct[n-1], e) == 0 && (distinct[n-1].rooted == e.rooted || e.keyword() == "") {
			distinct[n-1].rooted = distinct[n-1].rooted || e.rooted
			continue
		}
		distinct = append(distinct, *e)
	}
	return distinct
}

func (l List) entries() []entry {
	if l.set == nil {
		return nil
	}
	return l.set.indexed().entries
}

// Len returns the number of distinct entries.
func (l List) Len() int { return len(l.entries()) }

// Equal reports whether two lists have the same entries.
func (l List) Equal(other List) bool {
	return l == other || slices.Equal(l.entries(), other.entries())
}

// All yields the entries in canonical order: names, then addresses.
func (l List) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		entries := l.entries()
		for i := range entries {
			if !yield(Entry{&entries[i]}) {
				return
			}
		}
	}
}

// String returns the canonical text: the sorted entries, separated by commas.
// Parsing it gives an equal List.
func (l List) String() string {
	var b []byte
	for e := range l.All() {
		if len(b) > 0 {
			b = append(b, ',')
		}
		b = e.e.appendTo(b)
	}
	return string(b)
}

// MatchHost reports whether an entry matches host on port. The host is a name,
// or an address without brackets. A name only matches name entries, and is never
// resolved. A malformed host matches nothing.
func (l List) MatchHost(host string, port uint16) bool {
	_, ok := l.LookupHost(host, port)
	return ok
}

// MatchAddr reports whether an address entry matches addr. It ignores the zone.
// An entry without ports matches on every port, including 0.
func (l List) MatchAddr(addr netip.AddrPort) bool {
	_, ok := l.LookupAddr(addr)
	return ok
}

// LookupHost is like [List.MatchHost], and also returns the entry. Of several,
// it prefers an exact name, then one with a * inside, then the longest wildcard.
func (l List) LookupHost(name string, port uint16) (Entry, bool) {
	if l.set == nil {
		return Entry{}, false
	}
	if !host.IsName(name) {
		h, err := host.Parse(name)
		if err != nil {
			return Entry{}, false
		}
		if h.Name == "" {
			return l.LookupAddr(netip.AddrPortFrom(h.Addr, port))
		}
		name = h.Name
	}
	e := l.set.indexed().names.lookup(name, port, false)
	return Entry{e}, e != nil
}

// LookupClusterHost is like [List.LookupHost] in a Kubernetes cluster with this
// DNS domain. A Service's name has two spellings there, "x.ns.svc" and
// "x.ns.svc.<domain>", and matches an entry for either. Of two such entries it
// prefers the one for the spelling given. With an empty domain it is LookupHost.
func (l List) LookupClusterHost(name, domain string, port uint16) (Entry, bool) {
	e, ok := l.LookupHost(name, port)
	if ok || domain == "" || l.set == nil {
		return e, ok
	}
	if !host.IsName(name) {
		h, err := host.Parse(name)
		if err != nil {
			return Entry{}, false
		}
		name = h.Name
	}
	found := l.set.indexed().names.lookupOtherSpelling(name, domain, port)
	return Entry{found}, found != nil
}

// LookupShortService finds the entry for "x.ns.svc", in either spelling, given
// the ASCII name "x.ns", which a pod's DNS search list completes to that. It
// ignores a wildcard for all namespaces, such as "*.svc", which every name would match.
func (l List) LookupShortService(name, domain string, port uint16) (Entry, bool) {
	if l.set == nil || !host.IsName(name) {
		return Entry{}, false
	}
	e := l.set.indexed().names.lookupShortService(name, domain, port)
	return Entry{e}, e != nil
}

// LookupAddr is like [List.MatchAddr], and also returns the entry. Of nested
// entries, it returns the one with the fewest addresses.
func (l List) LookupAddr(addr netip.AddrPort) (Entry, bool) {
	if l.set == nil {
		return Entry{}, false
	}
	e := l.set.indexed().addrs.lookup(addr)
	return Entry{e}, e != nil
}

// Rooted reports whether name matches, on port, an entry that was written with a
// trailing dot. Resolve such a name with the dot, which skips the search list.
func (l List) Rooted(name string, port uint16) bool {
	h, err := host.Parse(name)
	return err == nil && l.set != nil && h.Name != "" && l.set.indexed().names.lookup(h.Name, port, true) != nil
}

// Ranges yields the first and last address of ranges that together hold exactly
// the addresses that match on port. They come in no order, and may overlap.
func (l List) Ranges(port uint16) iter.Seq2[netip.Addr, netip.Addr] {
	return func(yield func(first, last netip.Addr) bool) {
		if l.set == nil {
			return
		}
		for m := range l.set.indexed().addrs.maps(port) {
			for span := range m.All() {
				if !yield(span.From, span.To) {
					return
				}
			}
		}
	}
}

// FromPrefixes returns the List of these prefixes, on every port. As in
// [Parse], a prefix with host bits set is an error.
func FromPrefixes(prefixes ...netip.Prefix) (List, error) {
	if len(prefixes) > MaxEntries {
		return List{}, errTooMany
	}
	entries := make([]entry, len(prefixes))
	for i, p := range prefixes {
		if !p.IsValid() {
			return List{}, fmt.Errorf("allowlist: prefix %d is not valid", i)
		}
		addrs, err := prefixRange(p)
		if err != nil {
			return List{}, fmt.Errorf("allowlist: prefix %s: %w", p, err)
		}
		entries[i] = entry{addrs: addrs, ports: anyPort}
	}
	return newList(entries), nil
}

// FromAddrPorts returns the List of these addresses, each on its one port. It
// drops zones. The zero address and port 0 are errors.
func FromAddrPorts(addrs ...netip.AddrPort) (List, error) {
	if len(addrs) > MaxEntries {
		return List{}, errTooMany
	}
	entries := make([]entry, len(addrs))
	for i, ap := range addrs {
		if !ap.IsValid() || ap.Port() == 0 {
			return List{}, fmt.Errorf("allowlist: address %d (%s) needs an address and a port from 1 to 65535", i, ap)
		}
		addr := host.Normalize(ap.Addr())
		entries[i] = entry{addrs: netipx.IPRangeFrom(addr, addr), ports: portset.One(ap.Port())}
	}
	return newList(entries), nil
}

// Union returns the List of the entries of all lists. It fails only if they
// have more than [MaxEntries] between them.
func Union(lists ...List) (List, error) {
	count := 0
	for _, l := range lists {
		count += l.Len()
	}
	if count > MaxEntries {
		return List{}, errTooMany
	}
	for _, l := range lists {
		if l.Len() == count {
			return l, nil
		}
	}
	entries := make([]entry, 0, count)
	for _, l := range lists {
		entries = append(entries, l.entries()...)
	}
	return newList(entries), nil
}
