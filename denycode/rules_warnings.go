package denycode

import (
	"fmt"
	"slices"
)

// RefusesUnlisted reports whether the rules refuse every client, IPv4 or IPv6, that
// no rule lists by address or block. That is so when they end with "deny all;" and
// no earlier rule allows "all", 0.0.0.0/0 or ::/0.
func (r Rules) RefusesUnlisted() bool {
	set := r.orRefuseAll()
	return set.unlistedStatus(allIPv4) != 0 && set.unlistedStatus(allIPv6) != 0
}

// Warnings lists what is valid but may not do what its author meant, each with its fix:
//
//   - an allowlist that lacks its "deny all;", which nginx would read differently;
//   - a "deny 0.0.0.0/0;" before other rules, with no rule for all IPv6 clients;
//   - a rule that never applies, because earlier rules decide otherwise (the first 20).
func (r Rules) Warnings() []string {
	set := r.orRefuseAll()
	return slices.Concat(set.unlistedWarnings(), set.unreachableRuleWarnings())
}

func (s *ruleSet) unlistedWarnings() []string {
	const fix = `; end the rules with "deny all;" or "allow all;"`
	coversIPv6 := slices.ContainsFunc(s.rules, func(r Rule) bool { return r.all || r.prefix == allIPv6 })
	switch {
	case s.rules[len(s.rules)-1].implied:
		return []string{"the rules are an allowlist, so clients that match none of them are refused" + fix}
	case !coversIPv6 && s.unlistedStatus(allIPv4) != 0:
		return []string{"0.0.0.0/0 holds only IPv4, so unlisted IPv6 clients are permitted" + fix}
	}
	return nil
}

func (s *ruleSet) unreachableRuleWarnings() (warnings []string) {
	for i, reachable := range s.reachable() {
		rule := s.rules[i]
		if reachable || rule.implied || len(warnings) == maxErrors {
			continue
		}
		client := rule.prefix.Addr()
		if rule.all {
			client = allIPv4.Addr()
		}
		if earlier := s.rules[s.index.Lookup(client)]; earlier.status != rule.status {
			warnings = append(warnings, fmt.Sprintf("%s never applies, because %s matches first; move it up or remove it", describeRule(rule), describeRule(earlier)))
		}
	}
	return warnings
}

func describeRule(r Rule) string {
	if origin := r.Origin(); origin != "" {
		return fmt.Sprintf("%q (%s)", r, origin)
	}
	return fmt.Sprintf("%q", r)
}
