package netpol

import (
	"iter"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

// A namePattern matches one name or, as a wildcard, every name below it.
type namePattern struct {
	name     string
	wildcard bool
}

func patternOf(e allowlist.Entry) namePattern { return namePattern{e.Name(), e.Wildcard()} }

// spellings returns p and, if p is a Service name under the cluster domain, its
// other spelling: "x.ns.svc" and "x.ns.svc.cluster.local" are the same name.
func (p namePattern) spellings(domain string) []namePattern {
	// A label in front lets "*.svc" count as a Service name too.
	const label = "x."
	name := p.name
	if p.wildcard {
		name = label + name
	}
	short, full, ok := host.ServiceNames(name, domain)
	switch {
	case !ok:
		return []namePattern{p}
	case p.wildcard:
		return []namePattern{{short[len(label):], true}, {full[len(label):], true}}
	}
	return []namePattern{{name: short}, {name: full}}
}

// coveredBy yields the patterns that match every name that p matches. For
// "a.b.test" they are "a.b.test", "*.b.test" and "*.test".
func (p namePattern) coveredBy(domain string) iter.Seq[namePattern] {
	return func(yield func(namePattern) bool) {
		for _, cover := range p.spellings(domain) {
			for hasParent := true; hasParent; cover.wildcard = true {
				if !yield(cover) {
					return
				}
				_, cover.name, hasParent = strings.Cut(cover.name, ".")
			}
		}
	}
}

// A nameTable holds name entries with their ports, such as those of Deny or NO_PROXY.
type nameTable struct {
	domain string
	ports  map[namePattern]portSet // of the entries with exactly this pattern
	below  map[namePattern]portSet // of the entries that this pattern covers
}

func newNameTable(domain string) nameTable {
	return nameTable{domain, map[namePattern]portSet{}, map[namePattern]portSet{}}
}

func (t nameTable) add(p namePattern, ports portRange) {
	addPorts(t.ports, p, ports)
	for cover := range p.coveredBy(t.domain) {
		addPorts(t.below, cover, ports)
	}
}

func addPorts[K comparable](sets map[K]portSet, key K, ports portRange) {
	set := sets[key]
	set.add(ports)
	sets[key] = set
}

// notCovering returns the part of ports on which no entry matches all of p.
func (t nameTable) notCovering(p namePattern, ports portSet) portSet {
	for cover := range p.coveredBy(t.domain) {
		ports = ports.minus(t.ports[cover])
	}
	return ports
}

// notOverlapping returns the part of ports on which no entry matches any name of p.
func (t nameTable) notOverlapping(p namePattern, ports portSet) portSet {
	return t.notCovering(p, ports).minus(t.below[p])
}
