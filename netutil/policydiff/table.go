package policydiff

import (
	"cmp"
	"iter"
	"slices"
)

// A level says how open a name or an address is under one policy. A destination
// is permitted if the level of its name is at least the level of its address.
type level uint8

const (
	blocked         level = iota // a name that is refused whatever it resolves to
	unlisted                     // any other name that is not listed, and no name at all
	listed                       // a listed name
	listedLocalhost              // a listed "localhost"
	unreachable                  // an address that no name reaches
)

// A portRange includes both ends.
type portRange struct{ first, last uint16 }

// A cell is a range of ports on which one host has a constant level under the old policy,
// and a constant level under the new one.
type cell struct {
	ports  portRange
	levels [2]level
}

// A space is either all names (nameSpace) or all addresses (addrSpace). It has one
// representative host for each group that both policies treat alike. The methods take a
// host by its index.
type space interface {
	len() int

	// appendRules appends the rules that may match a host, on any port and for any scope.
	appendRules(rules []*rule, host int) []*rule

	// appendCells appends the cells of a host for a range of ports. No rule's own port
	// range may start or end inside that range.
	appendCells(cells []cell, v *view, host int, ports portRange) []cell

	// matches reports whether a rule applies to a host under one policy, ports aside.
	matches(r *rule, host int, s side) bool

	// causes says what may make a cell more open on side s than on the other.
	causes(v *view, host int, cl cell, s side) causes
}

// A table has the cells of every host of a space. A scope has cells of its own
// only for the hosts that its grants match; for others it uses those of views[0].
type table struct {
	space   space
	cells   intervalTree[cellKey, cellOwner]
	granted [][]int32 // by view, the ascending hosts for which it has its own cells
	changed []int     // the hosts that have a cell whose levels differ
}

// A cellKey is a view, a pair of levels and a port, packed so that the cells with
// the same view and levels are next to each other and in the order of their ports.
type cellKey uint64

// anyScope stands in a cellKey for all views but the first.
const anyScope = -1

func keyOf(viewID int, levels [2]level, port uint16) cellKey {
	return cellKey(viewID-anyScope)<<32 | cellKey(levels[oldSide])<<24 | cellKey(levels[newSide])<<16 | cellKey(port)
}

type cellOwner struct{ view, host int32 }

// newTable evaluates every host of a space. It passes each cell to observe, if that is not nil.
func newTable(c *comparison, sp space, observe func(v *view, host int, cl cell)) *table {
	t := &table{space: sp, granted: make([][]int32, len(c.views))}
	intervals := make([]interval[cellKey, cellOwner], 0, sp.len())
	add := func(viewID int, owner cellOwner, cl cell) {
		first, last := keyOf(viewID, cl.levels, cl.ports.first), keyOf(viewID, cl.levels, cl.ports.last)
		intervals = append(intervals, interval[cellKey, cellOwner]{first: first, last: last, value: owner})
	}

	e := evaluator{space: sp, unscoped: c.views[0]}
	for host := range sp.len() {
		changed := false
		for v := range e.views(host) {
			if v.id != 0 {
				t.granted[v.id] = append(t.granted[v.id], int32(host))
			}
			for _, cl := range e.cells(v, host) {
				changed = changed || cl.levels[oldSide] != cl.levels[newSide]
				if observe != nil {
					observe(v, host, cl)
				}
				if cl.levels == [2]level{blocked, blocked} || cl.levels == [2]level{unreachable, unreachable} {
					continue // it is part of no example
				}
				owner := cellOwner{int32(v.id), int32(host)}
				add(v.id, owner, cl)
				if v.id != 0 {
					add(anyScope, owner, cl)
				}
			}
		}
		if changed {
			t.changed = append(t.changed, host)
		}
	}
	t.cells = newIntervalTree(intervals, cmp.Compare[cellKey], func(o cellOwner) int { return int(o.host)*len(c.views) + int(o.view) })
	return t
}

// isGranted reports whether a view has cells of its own for a host.
func (t *table) isGranted(viewID, host int) bool {
	_, found := slices.BinarySearch(t.granted[viewID], int32(host))
	return found
}

// find yields the cells of a view that have these levels on some of these ports, each with those ports.
func (t *table) find(viewID int, levels [2]level, ports portRange) iter.Seq2[cellOwner, portRange] {
	return func(yield func(cellOwner, portRange) bool) {
		for found := range t.cells.overlapping(keyOf(viewID, levels, ports.first), keyOf(viewID, levels, ports.last)) {
			common := portRange{max(uint16(found.first), ports.first), min(uint16(found.last), ports.last)}
			if !yield(found.value, common) {
				return
			}
		}
	}
}

// An evaluator works out the cells of one host after another, and reuses its buffers.
type evaluator struct {
	space    space
	unscoped *view

	matched []*rule // for the current host
	rules   []*rule // those of matched that the current view sees
	starts  []int
	buffer  []cell
}

// views yields the view without a scope, and then each one that has a rule for
// host. During each step, e.rules has the rules that the view sees.
func (e *evaluator) views(host int) iter.Seq[*view] {
	return func(yield func(*view) bool) {
		e.matched = e.space.appendRules(e.matched[:0], host)
		slices.SortFunc(e.matched, func(a, b *rule) int { return a.view.id - b.view.id })
		rest := e.matched
		e.rules = e.rules[:0]
		shared := 0
		for v := e.unscoped; ; v = rest[0].view {
			e.rules = e.rules[:shared]
			for len(rest) > 0 && rest[0].view == v {
				e.rules, rest = append(e.rules, rest[0]), rest[1:]
			}
			if v == e.unscoped {
				shared = len(e.rules)
			}
			if !yield(v) || len(rest) == 0 {
				return
			}
		}
	}
}

// cells returns the cells of the current view, in the order of their ports.
// They are valid until the next call.
func (e *evaluator) cells(v *view, host int) []cell {
	e.starts = append(e.starts[:0], 1, 65536)
	for _, r := range e.rules {
		ports := r.ports()
		e.starts = append(e.starts, int(ports.first), int(ports.last)+1)
	}
	slices.Sort(e.starts)
	e.starts = slices.Compact(e.starts)

	e.buffer = e.buffer[:0]
	for i, next := range e.starts[1:] {
		e.buffer = e.space.appendCells(e.buffer, v, host, portRange{uint16(e.starts[i]), uint16(next - 1)})
	}
	return e.buffer
}
