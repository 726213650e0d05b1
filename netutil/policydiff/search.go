package policydiff

import (
	"net/netip"
	"slices"
	"sort"
)

// An example is a destination that only one of the policies permits.
type example struct {
	view *view
	host string
	addr netip.AddrPort
}

// examples has, for one change, the example that each side alone permits, or nil.
type examples [2]*example

// offer keeps e if there is no example yet, or if e needs no scope and the one before did.
func (x *examples) offer(s side, e *example) {
	if x[s] == nil || x[s].view.id != 0 && e.view.id == 0 {
		x[s] = e
	}
}

// causes are the kinds of change that may explain a cell.
type causes struct {
	lists    [listKinds]bool // the changed entries of these lists that match the cell
	settings []setting
}

// A search pairs names with addresses, to find an example for each change.
type search struct {
	*comparison
	names                *nameSpace
	addrs                *addrSpace
	nameTable, addrTable *table
}

// An opening is a cell that is more open on one side, with an example of that.
type opening struct {
	ports   portRange
	causes  causes
	example *example
}

// findExamples finds the examples for the changes that affect the hosts of t.
func (x *search) findExamples(t *table) {
	e := evaluator{space: t.space, unscoped: x.views[0]}
	for _, host := range t.changed {
		for v := range e.views(host) {
			cells := e.cells(v, host)
			for _, s := range bothSides {
				x.record(t, host, e.rules, x.openings(t, v, host, cells, s), s)
			}
		}
	}
}

// openings returns the cells of a host that make side s permit more than the other.
func (x *search) openings(t *table, v *view, host int, cells []cell, s side) (found []opening) {
	for _, cl := range cells {
		if cl.levels[oldSide] == cl.levels[newSide] {
			continue
		}
		if e := x.findExample(t, v, host, cl, s); e != nil {
			found = append(found, opening{cl.ports, t.space.causes(v, host, cl, s), e})
		}
	}
	return found
}

// record stores the example of each opening with the changed settings and rules that cause
// it.
func (x *search) record(t *table, host int, rules []*rule, openings []opening, s side) {
	if len(openings) == 0 {
		return
	}
	for _, o := range openings {
		for _, cause := range o.causes.settings {
			if x.settings[cause] == nil {
				x.settings[cause] = new(examples)
			}
			x.settings[cause].offer(s, o.example)
		}
	}
	for _, r := range rules {
		owner := newSide
		if r.in[oldSide] {
			owner = oldSide
		}
		if !r.canOpen(s) || !t.space.matches(r, host, owner) {
			continue
		}
		ports := r.ports()
		first := sort.Search(len(openings), func(i int) bool { return openings[i].ports.first >= ports.first })
		end := sort.Search(len(openings), func(i int) bool { return openings[i].ports.first > ports.last })
		if i := slices.IndexFunc(openings[first:end], func(o opening) bool { return o.causes.lists[r.list] }); i >= 0 {
			r.examples.offer(s, openings[first+i].example)
		}
	}
}

// The levels that a partner can have, those that make the clearest example first.
var (
	nameLevels = []level{unlisted, listed, listedLocalhost, blocked}
	addrLevels = []level{listed, unlisted, listedLocalhost, unreachable}
)

// findExample returns a destination with this host that only side s permits, and
// for which the change of this cell matters. It returns nil if there is none.
func (x *search) findExample(t *table, v *view, host int, cl cell, s side) *example {
	partners, levels := x.nameTable, nameLevels
	if t == x.nameTable {
		partners, levels = x.addrTable, addrLevels
	}
	for _, oldLevel := range levels {
		for _, newLevel := range levels {
			want := [2]level{oldLevel, newLevel}
			if t == x.nameTable && !nameOpens(cl.levels, want, s) || t == x.addrTable && !addrOpens(want, cl.levels, s) {
				continue
			}
			partner, ports, ok := findPartner(t, partners, v.id, host, want, cl.ports)
			if !ok {
				continue
			}
			name, addr := int(partner.host), host
			if t == x.nameTable {
				name, addr = addr, name
			}
			return &example{x.views[partner.view], x.names.names[name], netip.AddrPortFrom(x.addrs.addrs[addr], examplePort(ports))}
		}
	}
	return nil
}

// onlyPermittedOn reports whether side s permits a name and an address with these levels, and the other side does not.
func onlyPermittedOn(s side, name, addr [2]level) bool {
	return name[s] >= addr[s] && name[s.other()] < addr[s.other()]
}

// nameOpens reports whether only side s permits the destination, and the change of the
// name's level is a cause: it is either necessary for that, or sufficient by itself.
func nameOpens(name, addr [2]level, s side) bool {
	return onlyPermittedOn(s, name, addr) && (name[s.other()] < addr[s] || name[s] >= addr[s.other()])
}

// addrOpens is like nameOpens, for the change of the address's level.
func addrOpens(name, addr [2]level, s side) bool {
	return onlyPermittedOn(s, name, addr) && (name[s] < addr[s.other()] || name[s.other()] >= addr[s])
}

// findPartner looks in partners for a cell with these levels on some of these ports. Both
// that cell and the cell of host in t must apply in one and the same view, which the
// result names.
func findPartner(t, partners *table, viewID, host int, levels [2]level, ports portRange) (cellOwner, portRange, bool) {
	for partner, common := range partners.find(viewID, levels, ports) {
		return partner, common, true
	}
	if viewID == 0 {
		for partner, common := range partners.find(anyScope, levels, ports) {
			if !t.isGranted(int(partner.view), host) {
				return partner, common, true
			}
		}
		return cellOwner{}, portRange{}, false
	}
	for partner, common := range partners.find(0, levels, ports) {
		if !partners.isGranted(viewID, int(partner.host)) {
			return cellOwner{int32(viewID), partner.host}, common, true
		}
	}
	return cellOwner{}, portRange{}, false
}

// examplePort picks a familiar port if the range has one.
func examplePort(ports portRange) uint16 {
	for _, port := range []uint16{443, 80, 22, 8080} {
		if ports.first <= port && port <= ports.last {
			return port
		}
	}
	return ports.first
}
