package policymodel

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/localname"
)

// OtherNames is the pattern of the names that no other pattern matches.
const OtherNames = "*"

// DefaultDomain is the DNS domain of most clusters.
const DefaultDomain = "cluster.local"

// PatternOf returns a name entry without its ports and its trailing dot.
func PatternOf(e allowlist.Entry) string {
	if e.Wildcard() {
		return "*." + e.Name()
	}
	return e.Name()
}

// Patterns yields every pattern that matches a name, the most specific first. For
// "a.b.test" they are "a.b.test", "*.b.test", "*.test" and [OtherNames].
func Patterns(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(name) {
			return
		}
		for i, c := range name {
			if c == '.' && !yield("*"+name[i:]) {
				return
			}
		}
		yield(OtherNames)
	}
}

// Specificity ranks a pattern. Of two that match one name, [Patterns] yields the higher first.
func Specificity(pattern string) int {
	if strings.HasPrefix(pattern, "*") {
		return strings.Count(pattern, ".")
	}
	return host.MaxName
}

// Spellings returns a name or pattern and, if it is that of a Service in a cluster
// with this domain, its other spelling.
func Spellings(name, domain string) []string {
	short, full, ok := host.ServiceNames(name, domain)
	switch {
	case !ok:
		return []string{name}
	case name == short:
		return []string{short, full}
	}
	return []string{full, short}
}

// spellings returns the spellings under which any of the policies looks for a name in a list.
func (m *Model) spellings(name string, list List) []string {
	all := []string{name}
	for _, probe := range m.Probes {
		domain := probe.Policy.Cluster.Domain
		if list == Deny {
			domain = cmp.Or(domain, DefaultDomain)
		}
		if _, ok := host.ShortServiceName(name, domain); !ok {
			continue
		}
		if other := Spellings(name, domain)[1]; !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	return all
}

// indexName records a rule for names, and the patterns at which it can change the answer.
func (m *Model) indexName(r *Rule) {
	spellings := m.spellings(PatternOf(r.Entry), r.List)
	m.patterns = append(m.patterns, spellings...)
	m.byPattern[spellings[0]] = append(m.byPattern[spellings[0]], r)
	for _, spelling := range spellings {
		// The search list completes x.ns to x.ns.svc.
		if short, ok := strings.CutSuffix(spelling, ".svc"); ok && r.List == Deny && !strings.HasSuffix(short, "*") {
			m.patterns, m.byPattern[short] = append(m.patterns, short), append(m.byPattern[short], r)
		}
	}
}

// Names returns the regions of all names. A name is in the region with the most specific of its [Patterns].
func (m *Model) Names() []Region {
	// Only the names below svc have two spellings.
	patterns := slices.Concat(m.patterns, m.spellings("*.svc", Deny), []string{OtherNames}, slices.Sorted(maps.Keys(localname.Names)))
	known := make(map[string]bool, len(patterns))
	patterns = slices.DeleteFunc(patterns, func(pattern string) bool {
		isRepeat := known[pattern]
		known[pattern] = true
		return isRepeat
	})

	regions := make([]Region, 0, len(patterns))
	for _, pattern := range patterns {
		if name := sampleName(pattern, known); host.IsName(name) { // it can be too long
			regions = append(regions, Region{Pattern: pattern, Name: name})
		}
	}
	return regions
}

// sampleName returns a name for which pattern is the most specific of the known ones.
func sampleName(pattern string, known map[string]bool) string {
	before, after, isWildcard := strings.Cut(pattern, "*")
	if !isWildcard {
		return pattern
	}
	isOwn := func(name string) bool {
		for p := range Patterns(name) {
			if known[p] {
				return p == pattern
			}
		}
		return false
	}
	if name := before + "other" + after; len(name) <= host.MaxName && isOwn(name) {
		return name
	}
	for i := int64(0); ; i++ {
		label := strconv.FormatInt(i, 36)
		if name := before + label + after; len(name) > host.MaxName || label != "svc" && host.IsName(name) && isOwn(name) {
			return name
		}
	}
}

// nameRules returns the rules that may match a name.
func (m *Model) nameRules(name string) (rules []*Rule) {
	if name == "" {
		return nil
	}
	forAllow := m.spellings(name, Allow)
	for _, spelling := range m.spellings(name, Deny) {
		for pattern := range Patterns(spelling) {
			for _, r := range m.byPattern[pattern] {
				if r.List == Deny || slices.Contains(forAllow, spelling) {
					rules = append(rules, r)
				}
			}
		}
	}
	return rules
}
