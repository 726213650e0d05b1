package policydiff

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// A setting is a change to something other than the entries of a list.
type setting struct {
	kind   settingKind
	class  netutil.Class // for unlistedSetting and namedSetting
	port   uint16        // for unlistedPortSetting; 0 if one policy has no UnlistedPorts
	prefix netip.Prefix  // for nat64Setting
}

type settingKind uint8

const (
	unlistedSetting settingKind = iota
	namedSetting
	listedNamesOnlySetting
	unlistedPortSetting
	namesWithinSetting // one policy has NamesWithin, and the other does not
	nat64Setting
	domainSetting
)

func compareSettings(a, b setting) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.class, b.class), cmp.Compare(a.port, b.port), a.prefix.Compare(b.prefix))
}

// maxRepeats limits the differences that are repeated for scopes that share a
// List. Past it, each further scope gets one difference that refers to the first.
const maxRepeats = 100_000

// differences returns the changes that have an example which only side s permits.
func (c *comparison) differences(s side) []Difference {
	found := []Difference{}
	for _, change := range slices.SortedFunc(maps.Keys(c.settings), compareSettings) {
		if e := c.settings[change][s]; e != nil {
			found = append(found, Difference{e.view.scopes[0], e.host, e.addr, c.describeSetting(change)})
		}
	}
	repeats := 0
	for _, v := range c.views {
		rules := slices.DeleteFunc(slices.Clone(v.rules), func(r *rule) bool { return r.examples[s] == nil })
		for i, scope := range v.scopes {
			if i > 0 {
				repeats += len(rules)
			}
			if i > 0 && repeats > maxRepeats && len(rules) > 0 {
				e := rules[0].examples[s]
				change := fmt.Sprintf("scope %s: its grant changes as that of scope %s does", text.Quote(scope), text.Quote(v.scopes[0]))
				found = append(found, Difference{scope, e.host, e.addr, change})
				continue
			}
			for _, r := range rules {
				e := r.examples[s]
				found = append(found, Difference{cmp.Or(scope, e.view.scopes[0]), e.host, e.addr, describeRule(r, scope)})
			}
		}
	}
	return found
}

var listNames = [listKinds]string{allowList: "allow", denyList: "deny", namesWithinList: "namesWithin", clusterRangesList: "cluster.ranges"}

func describeRule(r *rule, scope string) string {
	list := listNames[r.list]
	if scope != "" {
		list = "scope " + text.Quote(scope)
	}
	return fmt.Sprintf("%s: %q is %s", list, r.entry, choose(r.in[newSide], "added", "removed"))
}

func (c *comparison) describeSetting(change setting) string {
	was, now := c.policies[oldSide], c.policies[newSide]
	switch change.kind {
	case unlistedSetting:
		return fmt.Sprintf("posture: unlisted destinations %s reach %s addresses", choose(now.Posture.Unlisted&change.class != 0, "now", "no longer"), change.class)
	case namedSetting:
		return fmt.Sprintf("posture: listed names %s reach %s addresses", choose(now.Posture.Named&change.class != 0, "now", "no longer"), change.class)
	case listedNamesOnlySetting:
		return fmt.Sprintf("posture: a name %s has to be listed", choose(now.Posture.ListedNamesOnly, "now", "no longer"))
	case unlistedPortSetting:
		if change.port == 0 {
			return fmt.Sprintf("unlistedPorts: unlisted destinations are %s limited to some ports", choose(len(now.UnlistedPorts) > 0, "now", "no longer"))
		}
		return fmt.Sprintf("unlistedPorts: %d is %s", change.port, choose(slices.Contains(now.UnlistedPorts, change.port), "added", "removed"))
	case namesWithinSetting:
		return fmt.Sprintf("namesWithin: it %s decides which addresses listed names reach", choose(now.NamesWithin != nil, "now", "no longer"))
	case nat64Setting:
		return fmt.Sprintf("nat64: %s is %s", change.prefix, choose(slices.Contains(now.NAT64, change.prefix), "added", "removed"))
	}
	return fmt.Sprintf("cluster.domain: it changes from %q to %q", was.Cluster.Domain, now.Cluster.Domain)
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
