package policydiff

import (
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
)

// A nameSpace has a name for each group of names that neither policy tells
// apart: each name that an entry spells out, and one other below each wildcard.
type nameSpace struct {
	*comparison
	names    []string // names[0] is "", for an address given literally
	patterns []string // each name, or "*.suffix" if it stands for others below a suffix

	exact, wildcards map[string][]*rule // by the entry's name
}

func newNameSpace(c *comparison) *nameSpace {
	n := &nameSpace{comparison: c, exact: map[string][]*rule{}, wildcards: map[string][]*rule{}}
	exact, suffixes := orderedSet{}, orderedSet{}
	exact.add("", "example.com", "localhost") // the first two make for familiar examples
	for _, p := range c.policies {
		if _, full, ok := host.ServiceNames("x.svc", p.Cluster.Domain); ok {
			suffixes.add("svc", strings.TrimPrefix(full, "x."))
		}
	}
	for _, r := range c.rules {
		name := r.entry.Name()
		switch {
		case r.entry.Wildcard():
			n.wildcards[name] = append(n.wildcards[name], r)
			suffixes.add(name, n.otherSpelling(name, oldSide), n.otherSpelling(name, newSide))
		case name != "":
			n.exact[name] = append(n.exact[name], r)
			exact.add(name, n.otherSpelling(name, oldSide), n.otherSpelling(name, newSide))
		}
	}
	suffixes.add("") // for the names below no wildcard

	for _, name := range exact.items {
		if name == "" || host.IsName(name) { // a full spelling can be too long
			n.names, n.patterns = append(n.names, name), append(n.patterns, name)
		}
	}
	for _, suffix := range suffixes.items {
		if name, ok := unusedName(suffix, exact.has); ok {
			n.names, n.patterns = append(n.names, name), append(n.patterns, strings.TrimSuffix("*."+suffix, "."))
		}
	}
	return n
}

// An orderedSet keeps its items in the order in which they were first added.
type orderedSet struct {
	items []string
	has   map[string]bool
}

func (s *orderedSet) add(items ...string) {
	if s.has == nil {
		s.has = map[string]bool{}
	}
	for _, item := range items {
		if !s.has[item] {
			s.has[item] = true
			s.items = append(s.items, item)
		}
	}
}

// unusedName returns a name one label below suffix that is not taken. ok is
// false if suffix is too long to have one.
func unusedName(suffix string, taken map[string]bool) (name string, ok bool) {
	below := func(label string) string { return strings.TrimSuffix(label+"."+suffix, ".") }
	usable := func(name string) bool {
		return host.IsName(name) && !taken[name] && !strings.HasPrefix(name+".", "svc.")
	}
	for _, label := range []string{"other", "_"} {
		if usable(below(label)) {
			return below(label), true
		}
	}
	for i := int64(0); ; i++ {
		name = below(strconv.FormatInt(i, 36))
		if len(name) > host.MaxName || usable(name) {
			return name, usable(name)
		}
	}
}

// otherSpelling returns the other spelling of a Service's name under one policy, and otherwise name itself.
func (n *nameSpace) otherSpelling(name string, s side) string {
	short, full, ok := host.ServiceNames(name, n.policies[s].Cluster.Domain)
	switch {
	case !ok:
		return name
	case name == short:
		return full
	}
	return short
}

func (n *nameSpace) len() int { return len(n.names) }

func (n *nameSpace) appendRules(rules []*rule, i int) []*rule {
	name := n.names[i]
	oldOther, newOther := n.otherSpelling(name, oldSide), n.otherSpelling(name, newSide)
	rules = n.appendRulesOfSpelling(rules, name)
	if oldOther != name {
		rules = n.appendRulesOfSpelling(rules, oldOther)
	}
	if newOther != name && newOther != oldOther {
		rules = n.appendRulesOfSpelling(rules, newOther)
	}
	return rules
}

func (n *nameSpace) appendRulesOfSpelling(rules []*rule, name string) []*rule {
	rules = append(rules, n.exact[name]...)
	for i, c := range name {
		if c == '.' {
			rules = append(rules, n.wildcards[name[i+1:]]...)
		}
	}
	return rules
}

func (n *nameSpace) matches(r *rule, i int, s side) bool {
	matches := func(name string) bool {
		if r.entry.Wildcard() {
			return strings.HasSuffix(name, "."+r.entry.Name())
		}
		return name == r.entry.Name()
	}
	return matches(n.names[i]) || matches(n.otherSpelling(n.names[i], s))
}

// A nameStatus says which lists of a policy match a name.
type nameStatus struct{ denied, listed bool }

// status matches a name against the lists of side s, in a cluster with the domain of domainSide.
func (n *nameSpace) status(v *view, i int, port uint16, s, domainSide side) (status nameStatus) {
	p, name, domain := n.policies[s], n.names[i], n.policies[domainSide].Cluster.Domain
	_, status.denied = p.Deny.LookupClusterHost(name, domain, port)
	if _, status.listed = p.Allow.LookupClusterHost(name, domain, port); !status.listed {
		_, status.listed = v.grants[s].LookupClusterHost(name, domain, port)
	}
	return status
}

func (n *nameSpace) level(v *view, i int, port uint16, s side) level {
	switch status := n.status(v, i, port, s, s); {
	case n.names[i] == "":
		return unlisted
	case status.denied, !status.listed && n.policies[s].Posture.ListedNamesOnly:
		return blocked
	case !status.listed:
		return unlisted
	case n.names[i] == "localhost":
		return listedLocalhost
	}
	return listed
}

func (n *nameSpace) appendCells(cells []cell, v *view, i int, ports portRange) []cell {
	return append(cells, cell{ports, [2]level{n.level(v, i, ports.first, oldSide), n.level(v, i, ports.first, newSide)}})
}

func (n *nameSpace) causes(v *view, i int, cl cell, s side) (found causes) {
	port, other := cl.ports.first, s.other()
	open, closed := n.status(v, i, port, s, s), n.status(v, i, port, other, other)
	found.lists[denyList] = closed.denied
	found.lists[allowList] = !closed.listed
	if !closed.listed && !open.listed && n.policies[other].Posture.ListedNamesOnly {
		found.settings = append(found.settings, setting{kind: listedNamesOnlySetting})
	}
	if open != n.status(v, i, port, s, other) || closed != n.status(v, i, port, other, s) {
		found.settings = append(found.settings, setting{kind: domainSetting})
	}
	return found
}

// joinsSearchList reports whether a name that both policies may look up always
// had a trailing dot under the old one, and does not under the new one.
func (n *nameSpace) joinsSearchList(v *view, i int, cl cell) bool {
	alwaysRooted := func(s side) bool {
		p, name := n.policies[s], n.names[i]
		_, isService := host.ShortServiceName(name, p.Cluster.Domain)
		return isService || p.Allow.Rooted(name, cl.ports.first) || v.grants[s].Rooted(name, cl.ports.first)
	}
	return cl.levels[oldSide] != blocked && cl.levels[newSide] != blocked && alwaysRooted(oldSide) && !alwaysRooted(newSide)
}
