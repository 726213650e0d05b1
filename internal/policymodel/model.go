// Package policymodel lets admission, diff and the network policies describe a
// netutil.Policy without repeating its rules. It knows only where an answer of
// Policy.Decide or Policy.Check can change, and asks those for the answer.
//
// A [Model] cuts all names and all addresses into regions, whose hosts no entry,
// class or setting tells apart, and cuts the ports of each region into ranges. One
// host and port then stand for all the others. For example, Allow "*.a.test:80" and
// Deny "x.a.test" give the regions x.a.test, *.a.test and *, and the first two
// have the ranges 1-79, 80 and 81-65535.
//
// A firewall needs the addresses of each port, rather than the ports of each
// address. [Sets] gives it those.
package policymodel

import (
	"iter"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/portset"
	"github.com/dialfence/dialfence/netutil"
)

// A Model has the regions of one policy, or the common regions of two.
type Model struct {
	Probes []*Probe // one for each policy
	Views  []*View  // Views[0] is the one without a scope
	Checks int      // how often Checked has asked the policy so far

	patterns       []string // of the regions of names, with repeats
	byPattern      map[string][]*Rule
	hasInnerStars  bool // some rule is like sts.*.amazonaws.com
	byAddr         Intervals[netip.Addr, *Rule]
	keywords       []*Rule // the words in Deny, such as "private", which can match any address
	unlistedStarts portStarts
}

// A View is the policies as some scopes see them. Scopes share a View if each
// policy grants them the same List (==).
type View struct {
	ID     int // its index in Model.Views
	Scopes []string
	Rules  []*Rule

	addrStarts portStarts // of all that can change the answer for some address
}

// A List says which list of a policy an entry is in.
type List uint8

// The lists. A scope's grant counts as Allow.
const (
	Allow List = iota
	Deny
	NamesWithin
	ClusterRanges
)

// A Rule is an entry of one list.
type Rule struct {
	Entry allowlist.Entry
	Ports portset.Range
	List  List
	In    [2]bool // which of the policies have it
	View  *View
}

// A Region is a set of names or of addresses, with a host that stands for them.
// The zero Region is the name of an address that is given literally.
type Region struct {
	// Pattern matches the names of the region and those of more specific regions. See [Patterns].
	Pattern string
	Name    string

	Addr netip.Addr
	// Malformed says that Addr is under a NAT64 prefix, and has bits set that RFC 6052 leaves zero.
	Malformed bool
}

// New returns the Model of one or two valid policies, which must not change afterwards.
func New(policies ...*netutil.Policy) *Model {
	m := &Model{Views: []*View{{Scopes: []string{""}}}, byPattern: map[string][]*Rule{}}
	var lists [ClusterRanges + 1][2]allowlist.List
	var scopes []string
	for i, p := range policies {
		m.Probes = append(m.Probes, newProbe(p))
		lists[Allow][i], lists[Deny][i], lists[ClusterRanges][i] = p.Allow, p.Deny, p.Cluster.Ranges
		if p.NamesWithin != nil {
			lists[NamesWithin][i] = *p.NamesWithin
		}
		for _, port := range p.UnlistedPorts {
			m.unlistedStarts.add(portset.One(port))
		}
		scopes = slices.AppendSeq(scopes, maps.Keys(p.Scopes))
	}
	for list, versions := range lists {
		m.addRules(m.Views[0], List(list), versions)
	}

	slices.Sort(scopes)
	byGrants := map[[2]allowlist.List]*View{}
	for _, scope := range slices.Compact(scopes) {
		var grants [2]allowlist.List
		for i, p := range policies {
			grants[i] = p.Scopes[scope]
		}
		if byGrants[grants] == nil {
			byGrants[grants] = &View{ID: len(m.Views)}
			m.Views = append(m.Views, byGrants[grants])
			m.addRules(byGrants[grants], Allow, grants)
		}
		byGrants[grants].Scopes = append(byGrants[grants].Scopes, scope)
	}
	m.index()
	return m
}

// addRules adds one rule for each entry of either version of a list.
func (m *Model) addRules(v *View, list List, versions [2]allowlist.List) {
	byText := make(map[string]*Rule, versions[0].Len())
	for i, entries := range versions {
		for e := range entries.All() {
			text := e.String()
			r := byText[text]
			if r == nil {
				r = &Rule{Entry: e, Ports: portset.Between(e.Ports()), List: list, View: v}
				byText[text], v.Rules = r, append(v.Rules, r)
			}
			r.In[i] = true
		}
		for _, e := range entries.Keywords() {
			if r := byText[e.String()]; list == Deny && !slices.Contains(m.keywords, r) {
				m.keywords = append(m.keywords, r)
				v.addrStarts.add(r.Ports)
			}
		}
	}
}

func (m *Model) index() {
	m.unlistedStarts.sort()
	m.Views[0].addrStarts = append(m.Views[0].addrStarts, m.unlistedStarts...)
	var addrs []Interval[netip.Addr, *Rule]
	for _, v := range m.Views {
		for _, r := range v.Rules {
			if first, last := r.Entry.Range(); first.IsValid() {
				addrs = append(addrs, Interval[netip.Addr, *Rule]{First: first, Last: last, Value: r})
				v.addrStarts.add(r.Ports)
			} else {
				m.indexName(r)
			}
		}
		v.addrStarts.sort()
	}
	m.byAddr = NewIntervals(addrs, netip.Addr.Compare, func(*Rule) int { return 0 })
}

// A Cut is the ports of a region in one view.
type Cut struct {
	View  *View
	Rules []*Rule         // those that may match the region; see [Probe.Matches]
	Ports []portset.Range // all ports in ascending order, split wherever a [Level] can change
}

// Cuts yields the Cut of a region in Views[0], and then in each view that has a rule
// for it. The other views see the region as Views[0] does.
func (m *Model) Cuts(region Region) iter.Seq[Cut] {
	return func(yield func(Cut) bool) {
		rest := m.nameRules(region.Name)
		if region.Addr.IsValid() {
			rest = m.addrRules(region.Addr)
		}
		slices.SortFunc(rest, func(a, b *Rule) int { return a.View.ID - b.View.ID })

		var shared []*Rule
		for v := m.Views[0]; ; v = rest[0].View {
			own := 0
			for own < len(rest) && rest[own].View == v {
				own++
			}
			rules := slices.Concat(shared, rest[:own])
			if v.ID == 0 {
				shared = rules
			}
			rest = rest[own:]

			var starts portStarts
			if region.Addr.IsValid() {
				starts = slices.Clone(m.unlistedStarts)
			}
			for _, r := range rules {
				starts.add(r.Ports)
			}
			starts.sort()
			if !yield(Cut{v, rules, starts.split(portset.All)}) || len(rest) == 0 {
				return
			}
		}
	}
}

// Checked yields the ports on which the hosts of a region pass the first policy's
// Check: in Views[0], and then in each view where they can be more.
func (m *Model) Checked(region Region) iter.Seq2[*View, portset.Set] {
	return func(yield func(*View, portset.Set) bool) {
		cuts := map[*View]Cut{}
		for cut := range m.Cuts(region) {
			cuts[cut.View] = cut
			if !yield(cut.View, m.checked(region, cut.View, cut.Ports)) {
				return
			}
		}
		if region.Name == "" {
			return
		}
		// A name passes if it could resolve to a permitted address, so any address entry can matter.
		for _, v := range m.Views {
			if _, done := cuts[v]; !done && len(v.addrStarts) > 0 && !yield(v, m.checked(region, v, cuts[m.Views[0]].Ports)) {
				return
			}
		}
	}
}

func (m *Model) checked(region Region, v *View, ranges []portset.Range) (passed portset.Set) {
	probe, host := m.Probes[0], region.Name
	m.Checks += len(ranges)
	if region.Name == "" {
		host = region.Addr.String()
	} else {
		isBlocked := func(r portset.Range) bool { return probe.Level(v, region, r.First) == Blocked }
		ranges = m.Views[0].addrStarts.split(v.addrStarts.split(slices.DeleteFunc(slices.Clone(ranges), isBlocked)...)...)
		m.Checks += len(ranges)
	}
	for _, r := range ranges {
		if probe.Policy.Scope(v.Scopes[0]).Check(net.JoinHostPort(host, strconv.Itoa(int(r.First)))) == nil {
			passed.Add(r)
		}
	}
	return passed
}

// portStarts are the ports at which some range starts or has just ended.
type portStarts []int

func (s *portStarts) add(r portset.Range) { *s = append(*s, int(r.First), int(r.Last)+1) }

func (s *portStarts) sort() {
	slices.Sort(*s)
	*s = slices.Compact(*s)
}

// split cuts ranges before each port of s, which must be sorted.
func (s portStarts) split(ranges ...portset.Range) (parts []portset.Range) {
	for _, r := range ranges {
		i, _ := slices.BinarySearch(s, int(r.First)+1)
		for ; i < len(s) && s[i] <= int(r.Last); i++ {
			parts = append(parts, portset.Range{First: r.First, Last: uint16(s[i] - 1)})
			r.First = uint16(s[i])
		}
		parts = append(parts, r)
	}
	return parts
}
