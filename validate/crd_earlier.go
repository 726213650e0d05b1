package validate

// This file recognizes a CRD that an earlier release of PatchCRD wrote. Such a CRD
// enforces the same rules in other words, so it must still match its declaration.

import (
	"maps"
	"strings"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// hasKeywordsOf reports whether node enforces c by its keywords already, as it
// does where an earlier release gave a Timestamp a pattern and not a CEL rule.
func hasKeywordsOf(c *check, node crdschema.Node) bool {
	return (&nodePatch{keywords: c.crd.keywords}).isEnforcedBy(node)
}

// updateEarlierRules rewrites, in the schema, each CEL rule that is an earlier spelling of one in the plan.
func (p *crdPlan) updateEarlierRules() {
	for _, patch := range p.byNode {
		rules := p.root.Find(patch.path).List(crdschema.ValidationsKey)
		for i, rule := range rules {
			if current := currentSpelling(rule); jsonvalue.Contains(patch.validations, current) && !jsonvalue.Contains(patch.validations, rule) {
				rules[i] = current
			}
		}
	}
}

var earlierCIDRTest = lazyRegexp(`(cidr\([\w.]+\)) == (cidr\([\w.]+\)\.masked\(\))`)

// currentSpelling returns an entry of x-kubernetes-validations as PatchCRD writes it today.
func currentSpelling(rule any) map[string]any {
	entry, _ := rule.(map[string]any)
	entry = maps.Clone(entry)
	if expr, ok := entry["rule"].(string); ok {
		entry["rule"] = earlierCIDRTest().ReplaceAllString(expr, "[$1] == [$2]")
	}
	if message, ok := entry["message"].(string); ok {
		entry["message"] = strings.Replace(message, "RFC 3339 time, such as", "RFC 3339 time with a zone, such as", 1)
	}
	return entry
}
