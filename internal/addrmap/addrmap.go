// Package addrmap maps address ranges to numbers. A lookup takes a few memory
// reads at any size, and never allocates.
package addrmap

import (
	"iter"
	"net/netip"
)

// None is the value of an address that no span holds.
const None = -1

// A Span gives a value to the addresses from From to To, both included.
// They are of one family, and From is not above To.
type Span struct {
	From, To netip.Addr
	Value    int32 // not negative
}

// A Map is immutable. The zero Map holds no address.
type Map struct {
	v4, v6 table
}

// New builds a Map. Where spans overlap, the earliest one wins.
func New(spans []Span) Map {
	return Map{v4: newTable(flatten(spans, true)), v6: newTable(flatten(spans, false))}
}

// Lookup returns the value of addr, or None. It ignores a zone, and reads an
// IPv4-mapped address as IPv4.
func (m *Map) Lookup(addr netip.Addr) int32 {
	if addr = addr.Unmap(); addr.Is4() {
		return m.v4.lookup(key4(addr))
	}
	if !addr.IsValid() {
		return None
	}
	return m.v6.lookup(key6(addr))
}

// All yields the Map as disjoint spans in ascending order, IPv4 first.
// Neighbours with the same value are one span.
func (m *Map) All() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		_ = m.v4.spans(true, yield) && m.v6.spans(false, yield)
	}
}
