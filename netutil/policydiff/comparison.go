package policydiff

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

// A side is one of the two policies. It indexes arrays of two.
type side int

const (
	oldSide side = iota
	newSide
)

var bothSides = [2]side{oldSide, newSide}

func (s side) other() side { return 1 - s }

// A comparison holds two policies, their entries, and the examples found so far.
type comparison struct {
	policies [2]*netutil.Policy
	views    []*view // views[0] is the one without a scope
	rules    []*rule
	settings map[setting]*examples
}

// A view is the old and the new policy with one scope's grants applied. Scopes share a
// view if their old grants are the same List (==), and so are their new ones.
type view struct {
	id       int // its index in comparison.views
	scopes   []string
	policies [2]netutil.ScopedPolicy
	grants   [2]allowlist.List
	rules    []*rule
}

// A listKind says which list of a policy an entry is in.
type listKind uint8

const (
	allowList listKind = iota // Allow, or a scope's grant
	denyList
	namesWithinList
	clusterRangesList
	listKinds
)

// A rule is an entry of one list, in one policy or in both.
type rule struct {
	entry    allowlist.Entry
	view     *view
	list     listKind
	in       [2]bool
	examples examples
}

// canOpen reports whether the rule is a change that can make side permit more than the other side.
func (r *rule) canOpen(s side) bool {
	switch {
	case r.in[oldSide] == r.in[newSide]:
		return false
	case r.list == clusterRangesList:
		return true // either class may be the more open one
	case r.list == denyList:
		return !r.in[s]
	}
	return r.in[s]
}

func (r *rule) ports() portRange {
	first, last := r.entry.Ports()
	return portRange{max(first, 1), last}
}

func newComparison(policies [2]*netutil.Policy) *comparison {
	c := &comparison{policies: policies, settings: map[setting]*examples{}}
	was, now := policies[oldSide], policies[newSide]

	unscoped := c.addView("", [2]allowlist.List{})
	c.addRules(unscoped, allowList, was.Allow, now.Allow)
	c.addRules(unscoped, denyList, was.Deny, now.Deny)
	c.addRules(unscoped, namesWithinList, namesWithin(was), namesWithin(now))
	c.addRules(unscoped, clusterRangesList, was.Cluster.Ranges, now.Cluster.Ranges)

	onlyScopesDiffer := withoutScopes(was).Equal(withoutScopes(now))
	scopes := slices.AppendSeq(slices.Collect(maps.Keys(was.Scopes)), maps.Keys(now.Scopes))
	slices.Sort(scopes)
	byGrants := map[[2]allowlist.List]*view{}
	for _, scope := range slices.Compact(scopes) {
		grants := [2]allowlist.List{was.Scopes[scope], now.Scopes[scope]}
		switch v, seen := byGrants[grants]; {
		case seen:
			v.scopes = append(v.scopes, scope)
		case !onlyScopesDiffer || !grants[oldSide].Equal(grants[newSide]):
			byGrants[grants] = c.addView(scope, grants)
			c.addRules(byGrants[grants], allowList, grants[oldSide], grants[newSide])
		}
	}
	return c
}

func namesWithin(p *netutil.Policy) allowlist.List {
	if p.NamesWithin == nil {
		return allowlist.List{}
	}
	return *p.NamesWithin
}

func withoutScopes(p *netutil.Policy) netutil.Policy {
	rest := *p
	rest.Scopes = nil
	return rest
}

func (c *comparison) addView(scope string, grants [2]allowlist.List) *view {
	v := &view{id: len(c.views), scopes: []string{scope}, grants: grants}
	for _, s := range bothSides {
		v.policies[s] = c.policies[s].Scope(scope)
	}
	c.views = append(c.views, v)
	return v
}

// An entryKey is what an entry matches. It leaves out the trailing dot.
type entryKey struct {
	name        string
	wildcard    bool
	first, last netip.Addr
	ports       portRange
}

// addRules adds one rule for each entry of either version of a list.
func (c *comparison) addRules(v *view, list listKind, oldList, newList allowlist.List) {
	rules := make(map[entryKey]*rule, oldList.Len())
	for s, entries := range [2]allowlist.List{oldList, newList} {
		for e := range entries.All() {
			key := entryKey{name: e.Name(), wildcard: e.Wildcard()}
			key.first, key.last = e.Range()
			key.ports.first, key.ports.last = e.Ports()
			r := rules[key]
			if r == nil {
				r = &rule{entry: e, view: v, list: list}
				v.rules, c.rules = append(v.rules, r), append(c.rules, r)
			}
			if side(s) == oldSide {
				rules[key] = r
			}
			r.in[s] = true
		}
	}
}
