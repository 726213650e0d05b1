package netpol

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/nat64"
	"github.com/dialfence/dialfence/netutil"
)

// addWarnings adds the warnings that apply to both formats.
func (c *compiler) addWarnings() {
	for _, b := range c.backends {
		if b.flagValue != "" && !*b.used {
			c.warn("--backend %s has no effect; write its host and port as the policy lists them", b.flagValue)
		}
	}
	for _, ec := range c.egresses {
		opened := newAddrSet(ec.opened...)
		if !c.knowsCIDRs && opened.overlaps(ec.classes[netutil.Private]) {
			c.warn("the cluster's Service CIDRs are not known (--service-cidr), so an entry for a ClusterIP may become a rule that never matches")
		}
		if ec.hasScopes {
			c.warn("the pod gets the entries of every scope; only a Dialer or a proxy keeps one scope from another's destinations")
		}
		if ec.usesNamesWithin {
			c.warn("names are opened as the addresses of namesWithin, which the pod can then reach under any name or none")
		}
		if denied := nameEntries(ec.policy.Deny); len(denied) > 0 && (len(opened.minus(insidePod)) > 0 || ec.opensHeadless) {
			c.warn("a network policy cannot deny a name, so these stay reachable if they resolve to an opened address or pod: %s", joinEntries(denied))
		}
		for _, t := range ec.nat64 {
			if nat64.HasSuffix(t.prefix) && opened.overlaps(t.region) {
				c.warn("under the NAT64 prefix %s, the blocks include addresses with a nonzero suffix, which a Dialer refuses; declare the translator's /96 if it has one", t.prefix)
			}
		}
	}
}

func nameEntries(list allowlist.List) []allowlist.Entry {
	return filter(slices.Collect(list.All()), func(e allowlist.Entry) bool { return e.Name() != "" })
}

// joinEntries lists the first entries, and says how many more there are.
func joinEntries(entries []allowlist.Entry) string {
	var texts []string
	for _, e := range entries[:min(len(entries), maxShown)] {
		texts = append(texts, e.String())
	}
	if more := len(entries) - maxShown; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, ", ")
}
