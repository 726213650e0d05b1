package policymodel

import (
	"cmp"
	"fmt"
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

// Patterns yields every pattern that matches a name, from the name itself to [OtherNames].
func Patterns(name string) iter.Seq[string] { return host.Patterns(name, true) }

// Specificity ranks a pattern. Of two regions that match one name, the name is in the higher.
func Specificity(pattern string) int {
	switch strings.Index(pattern, "*") {
	case 0:
		return strings.Count(pattern, ".")
	case -1:
		return host.MaxName + 1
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
	if strings.Contains(r.Entry.Name(), "*") {
		m.hasInnerStars = true
		spellings = append(spellings, m.serviceMatches(r)...)
	}
	m.patterns = append(m.patterns, spellings...)
	m.byPattern[spellings[0]] = append(m.byPattern[spellings[0]], r)
	for _, spelling := range spellings {
		// The search list completes x.ns to x.ns.svc.
		if short, ok := strings.CutSuffix(spelling, ".svc"); ok && r.List == Deny && short != "*" {
			m.patterns, m.byPattern[short] = append(m.patterns, short), append(m.byPattern[short], r)
		}
	}
}

// serviceMatches returns both spellings of the Service that a rule matches because
// its * stands for "svc" or for a label of the cluster's domain.
func (m *Model) serviceMatches(r *Rule) (names []string) {
	for _, services := range m.spellings("*.svc", r.List) {
		for start, end := range host.LaterLabels(services) {
			if spellings := m.spellings(strings.Replace(r.Entry.Name(), "*", services[start:end], 1), r.List); len(spellings) > 1 {
				names = append(names, spellings...)
			}
		}
	}
	return names
}

// maxOverlaps limits the regions that grow as the product of two kinds of entries.
const maxOverlaps = 1_000_000

// overlaps returns the names in which a pattern with a * inside may meet another
// wildcard, as sts.*.amazonaws.com meets *.eu.amazonaws.com in sts.eu.amazonaws.com.
// Any other two patterns are disjoint, or one has all the names of the other.
func overlaps(patterns []string) (names []string, err error) {
	labels := map[string][]string{} // those that wildcards spell out after their *, by what follows the label
	seen := map[string]bool{}
	for _, pattern := range patterns {
		_, after, _ := strings.Cut(pattern, "*")
		for start, end := range host.LaterLabels(after) {
			if !seen[after[start:]] {
				seen[after[start:]], labels[after[end:]] = true, append(labels[after[end:]], after[start:end])
			}
		}
	}
	for _, pattern := range patterns {
		before, after, ok := strings.Cut(pattern, "*")
		if !ok || before == "" {
			continue
		}
		if len(names)+len(labels[after]) > maxOverlaps {
			return nil, fmt.Errorf("entries such as %s overlap other wildcards in more than 1,000,000 names; list fewer of either", pattern)
		}
		for _, label := range labels[after] {
			names = append(names, before+label+after)
		}
	}
	return names, nil
}

// Names returns the regions of all names. A name is in the region with the most
// specific of its [Patterns]. It fails only if there are too many.
func (m *Model) Names() ([]Region, error) {
	// Only the names below svc have two spellings.
	patterns := slices.Concat(m.patterns, m.spellings("*.svc", Deny), []string{OtherNames}, slices.Sorted(maps.Keys(localname.Names)))
	known := make(map[string]bool, len(patterns))
	isRepeat := func(pattern string) bool {
		was := known[pattern]
		known[pattern] = true
		return was
	}
	patterns = slices.DeleteFunc(patterns, isRepeat)
	if m.hasInnerStars {
		names, err := overlaps(patterns)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, slices.DeleteFunc(names, isRepeat)...)
	}

	regions := make([]Region, 0, len(patterns))
	for _, pattern := range patterns {
		if name := sampleName(pattern, known); host.IsName(name) { // it can be too long
			regions = append(regions, Region{Pattern: pattern, Name: name})
		}
	}
	return regions, nil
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
		for pattern := range host.Patterns(spelling, m.hasInnerStars) {
			for _, r := range m.byPattern[pattern] {
				if r.List == Deny || slices.Contains(forAllow, spelling) {
					rules = append(rules, r)
				}
			}
		}
	}
	return rules
}
