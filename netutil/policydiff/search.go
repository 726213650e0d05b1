package policydiff

// Names and addresses are compared separately, by their policymodel.Level, and the results
// joined by port. For each name whose level has risen, the search looks for an address that
// it now reaches on the same port and did not reach before. For each address whose level has
// fallen, it looks for such a name. That second host is the partner, and the pair is the example.

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"sort"

	"github.com/dialfence/dialfence/internal/policymodel"
	"github.com/dialfence/dialfence/internal/portset"
)

// A side is one of the two policies. It indexes arrays of two.
type side int

const (
	oldSide side = iota
	newSide
)

func (s side) other() side { return 1 - s }

// A comparison is the model of two policies, with the examples found so far.
type comparison struct {
	*policymodel.Model
	names, addrs   *table
	settingsDiffer bool // the policies differ in more than the entries of Allow, Deny and the scopes

	rules    map[*policymodel.Rule]*examples
	settings map[setting]*examples
	any      examples
}

// An example is a destination that only one of the policies permits.
type example struct {
	view *policymodel.View
	host string
	addr netip.AddrPort
}

// examples has, for one change, the example that each side alone permits, or nil.
type examples [2]*example

// improvedBy reports whether there is no example yet, or whether e needs no scope and the one before did.
func (x *examples) improvedBy(s side, e *example) bool {
	return x == nil || x[s] == nil || x[s].view.ID != 0 && e.view.ID == 0
}

func offer[K comparable](byChange map[K]*examples, change K, s side, e *example) {
	if byChange[change] == nil {
		byChange[change] = new(examples)
	}
	if byChange[change].improvedBy(s, e) {
		byChange[change][s] = e
	}
}

// levels has a host's level on each side.
type levels [2]policymodel.Level

// A cell is a range of ports on which a region has the same levels.
type cell struct {
	ports  portset.Range
	levels levels
}

// appendLevels appends a region's levels on each range of a cut.
func (c *comparison) appendLevels(all []levels, region policymodel.Region, cut policymodel.Cut) []levels {
	mayDiffer := c.settingsDiffer || slices.ContainsFunc(cut.Rules, func(r *policymodel.Rule) bool { return r.In[oldSide] != r.In[newSide] })
	for _, ports := range cut.Ports {
		was := c.Probes[oldSide].Level(cut.View, region, ports.First)
		now := was
		if mayDiffer {
			now = c.Probes[newSide].Level(cut.View, region, ports.First)
		}
		all = append(all, levels{was, now})
	}
	return all
}

// A table has the cells of all names, or of all addresses. A scope has cells of its
// own only for the regions that its grants match; for others it uses those of Views[0].
type table struct {
	regions []policymodel.Region
	cells   policymodel.Intervals[cellKey, cellOwner]
	granted map[cellOwner]bool // the regions for which a scope has its own cells
	changed []int              // the regions that have a cell whose levels differ
	levels  []levels           // of all cells of those regions, in order
}

type cellOwner struct{ view, region int32 }

// A cellKey is a view, a pair of levels and a port, packed so that the cells with
// the same view and levels are next to each other and in the order of their ports.
type cellKey uint64

// anyScope stands in a cellKey for all views but the first.
const anyScope = -1

func keysOf(view int32, cl cell) (first, last cellKey) {
	key := cellKey(view-anyScope)<<32 | cellKey(cl.levels[oldSide])<<24 | cellKey(cl.levels[newSide])<<16
	return key | cellKey(cl.ports.First), key | cellKey(cl.ports.Last)
}

// newTable evaluates regions. It passes each cell to observe, if that is not nil.
func (c *comparison) newTable(regions []policymodel.Region, observe func(*policymodel.View, policymodel.Region, cell)) *table {
	t := &table{regions: regions, granted: map[cellOwner]bool{}}
	var intervals []policymodel.Interval[cellKey, cellOwner]
	add := func(view int32, owner cellOwner, cl cell) {
		first, last := keysOf(view, cl)
		intervals = append(intervals, policymodel.Interval[cellKey, cellOwner]{First: first, Last: last, Value: owner})
	}
	// A cell of a region that no scope has is a partner in every view, so no later one like it is needed.
	covered := map[levels]portset.Set{}
	var cuts []policymodel.Cut
	for i, region := range regions {
		start := len(t.levels)
		cuts = slices.AppendSeq(cuts[:0], c.Cuts(region))
		for _, cut := range cuts {
			owner := cellOwner{int32(cut.View.ID), int32(i)}
			if owner.view != 0 {
				t.granted[owner] = true
			}
			t.levels = c.appendLevels(t.levels, region, cut)
			for j, l := range t.levels[len(t.levels)-len(cut.Ports):] {
				cl := cell{cut.Ports[j], l}
				if observe != nil {
					observe(cut.View, region, cl)
				}
				switch ports := covered[l]; {
				case l[oldSide] == l[newSide] && (l[oldSide] == policymodel.Blocked || l[oldSide] == policymodel.Unreachable):
					// It is part of no example.
				case owner.view != 0:
					add(owner.view, owner, cl)
					add(anyScope, owner, cl)
				case !ports.ContainsRange(cl.ports):
					add(0, owner, cl)
					if len(cuts) == 1 {
						ports.Add(cl.ports)
						covered[l] = ports
					}
				}
			}
		}
		if slices.ContainsFunc(t.levels[start:], func(l levels) bool { return l[oldSide] != l[newSide] }) {
			t.changed = append(t.changed, i)
		} else {
			t.levels = t.levels[:start]
		}
	}
	t.cells = policymodel.NewIntervals(intervals, cmp.Compare[cellKey], func(o cellOwner) int { return int(o.region)*len(c.Views) + int(o.view) })
	return t
}

// find yields the cells of a view that have the levels of want on some of its ports, each with those ports.
func (t *table) find(view int32, want cell) iter.Seq2[cellOwner, portset.Range] {
	return func(yield func(cellOwner, portset.Range) bool) {
		for found := range t.cells.Overlapping(keysOf(view, want)) {
			if !yield(found.Value, portset.Range{First: max(uint16(found.First), want.ports.First), Last: min(uint16(found.Last), want.ports.Last)}) {
				return
			}
		}
	}
}

// An opening is a cell that is more open on one side, with an example of that.
type opening struct {
	ports   portset.Range
	causes  causes
	example *example
}

// findExamples finds the examples for the changes that affect the regions of t.
func (c *comparison) findExamples(t *table) {
	rest := t.levels
	for _, i := range t.changed {
		region := t.regions[i]
		for cut := range c.Cuts(region) {
			var openings [2][]opening
			for _, ports := range cut.Ports {
				cl := cell{ports, rest[0]}
				rest = rest[1:]
				if cl.levels[oldSide] == cl.levels[newSide] {
					continue
				}
				for s := range side(2) {
					if e := c.findExample(t, cellOwner{int32(cut.View.ID), int32(i)}, cl, s); e != nil {
						openings[s] = append(openings[s], opening{cl.ports, c.causes(cut.View, region, cl, s), e})
					}
				}
			}
			for s := range side(2) {
				c.record(region, cut.Rules, openings[s], s)
			}
		}
	}
}

// record stores the example of each opening with the changed settings and rules that cause it.
func (c *comparison) record(region policymodel.Region, rules []*policymodel.Rule, openings []opening, s side) {
	for _, o := range openings {
		c.any[s] = cmp.Or(c.any[s], o.example)
		for _, cause := range o.causes.settings {
			offer(c.settings, cause, s, o.example)
		}
	}
	for _, r := range rules {
		if !canOpen(r, s) {
			continue
		}
		first := sort.Search(len(openings), func(i int) bool { return openings[i].ports.First >= r.Ports.First })
		end := sort.Search(len(openings), func(i int) bool { return openings[i].ports.First > r.Ports.Last })
		i := slices.IndexFunc(openings[first:end], func(o opening) bool { return o.causes.lists[r.List] })
		if i < 0 {
			continue
		}
		e, owner := openings[first+i].example, c.Probes[slices.Index(r.In[:], true)]
		if c.rules[r].improvedBy(s, e) && owner.Matches(r, region) {
			offer(c.rules, r, s, e)
		}
	}
}

// The levels that a partner can have, those that make the clearest example first.
var (
	nameLevels = []policymodel.Level{policymodel.Unlisted, policymodel.Listed, policymodel.ListedLocalhost, policymodel.Blocked}
	addrLevels = []policymodel.Level{policymodel.Listed, policymodel.Unlisted, policymodel.ListedLocalhost, policymodel.Unreachable}
)

// findExample returns a destination in the owner's region that only side s permits, and
// for which the change of this cell matters. It returns nil if there is none.
func (c *comparison) findExample(t *table, owner cellOwner, cl cell, s side) *example {
	partners, partnerLevels := c.names, nameLevels
	if t == c.names {
		partners, partnerLevels = c.addrs, addrLevels
	}
	for _, oldLevel := range partnerLevels {
		for _, newLevel := range partnerLevels {
			want := levels{oldLevel, newLevel}
			if t == c.names && !nameOpens(cl.levels, want, s) || t == c.addrs && !addrOpens(want, cl.levels, s) {
				continue
			}
			partner, ports, ok := findPartner(t, partners, owner, cell{cl.ports, want})
			if !ok {
				continue
			}
			name, addr := partner.region, owner.region
			if t == c.names {
				name, addr = addr, name
			}
			return &example{c.Views[partner.view], c.names.regions[name].Name, netip.AddrPortFrom(c.addrs.regions[addr].Addr, examplePort(ports))}
		}
	}
	return nil
}

// onlyPermittedOn reports whether side s permits a name and an address with these levels, and the other side does not.
func onlyPermittedOn(s side, name, addr levels) bool {
	return name[s] >= addr[s] && name[s.other()] < addr[s.other()]
}

// nameOpens reports whether only side s permits the destination, and the change of the
// name's level is a cause: it is either necessary for that, or sufficient by itself.
func nameOpens(name, addr levels, s side) bool {
	return onlyPermittedOn(s, name, addr) && (name[s.other()] < addr[s] || name[s] >= addr[s.other()])
}

// addrOpens is like nameOpens, for the change of the address's level.
func addrOpens(name, addr levels, s side) bool {
	return onlyPermittedOn(s, name, addr) && (name[s] < addr[s.other()] || name[s.other()] >= addr[s])
}

// findPartner looks in partners for a cell like want. Both that cell and the owner's
// cell in t must apply in one and the same view, which the result names.
func findPartner(t, partners *table, owner cellOwner, want cell) (cellOwner, portset.Range, bool) {
	for partner, common := range partners.find(owner.view, want) {
		return partner, common, true
	}
	if owner.view == 0 {
		for partner, common := range partners.find(anyScope, want) {
			if !t.granted[cellOwner{partner.view, owner.region}] {
				return partner, common, true
			}
		}
		return cellOwner{}, portset.Range{}, false
	}
	for partner, common := range partners.find(0, want) {
		partner.view = owner.view
		if !partners.granted[partner] {
			return partner, common, true
		}
	}
	return cellOwner{}, portset.Range{}, false
}

// examplePort picks a familiar port if the range has one.
func examplePort(ports portset.Range) uint16 {
	for _, port := range []uint16{443, 80, 22, 8080} {
		if ports.Contains(port) {
			return port
		}
	}
	return ports.First
}
