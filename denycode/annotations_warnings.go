package denycode

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Warnings reports annotations and defaults that look like a restriction, but that
// ingress-nginx or this package ignores:
//
//   - a known name under another prefix, such as the old "ingress.kubernetes.io/";
//   - a misspelt name, or one such as "blacklist-source-range";
//   - a whitelist key that differs from the allowlist key that overrides it;
//   - an empty whitelist annotation, such as a template leaves, with no list in its place;
//   - a code without its list;
//   - the default "allowlist-source-range", which ingress-nginx ignores;
//   - a bad item that is skipped.
//
// The order is stable.
// Package ingressnginx also reports snippets, authentication, paths and trusted proxies.
func (a AnnotationReader) Warnings(annotations map[string]string) []*AnnotationError {
	s := a.settings(annotations)
	return slices.Concat(
		s.misspeltKeys(),
		s.overriddenAnnotations(),
		s.allowlistDefault(),
		s.ignoredDefaults(),
		s.codesWithoutList(),
		s.emptyWhitelist(),
	)
}

func overridden(v settingValue, by string) *AnnotationError {
	return v.problem("", "has no effect, because "+by+" is set; merge the two")
}

func (s settings) overriddenAnnotations() (warnings []*AnnotationError) {
	for _, setting := range []setting{allowRanges, allowCode} {
		key, alias := s.prefix+setting.name, s.prefix+setting.alias
		if s.annotations[key] != "" && s.annotations[alias] != "" && s.annotations[key] != s.annotations[alias] {
			warnings = append(warnings, overridden(settingValue{key: alias}, key))
		}
	}
	return warnings
}

// allowlistDefault warns of the key that ingress-nginx has only as an annotation.
func (s settings) allowlistDefault() []*AnnotationError {
	if !s.hasDefault(allowRanges.name) {
		return nil
	}
	inForce, _ := s.findDefault(allowRanges)
	if inForce.key == allowRanges.name {
		return []*AnnotationError{inForce.problem("", "is enforced here, but ingress-nginx ignores it; rename it to "+allowRanges.alias)}
	}
	return append([]*AnnotationError{overridden(settingValue{key: allowRanges.name, isDefault: true}, inForce.key)}, inForce.skippedItems()...)
}

func (v settingValue) skippedItems() (warnings []*AnnotationError) {
	for _, bad := range v.eachRange(func(netip.Prefix) {}) {
		bad.Detail = "is skipped: " + bad.Detail
		warnings = append(warnings, bad)
	}
	return warnings
}

func (s settings) ignoredDefaults() (warnings []*AnnotationError) {
	code, alias := s.defaults[allowCode.name], s.defaults[allowCode.alias]
	if s.hasDefault(allowCode.name) && alias != "" && alias != code {
		warnings = append(warnings, overridden(settingValue{key: allowCode.alias, isDefault: true}, allowCode.name))
	}
	return append(warnings, settingValue{blockCIDRs, s.defaults[blockCIDRs], true}.skippedItems()...)
}

func (s settings) codesWithoutList() (warnings []*AnnotationError) {
	for _, pair := range []struct{ code, ranges setting }{{allowCode, allowRanges}, {denyCode, denyRanges}} {
		code, hasCode := s.find(pair.code)
		if hasCode && !code.isDefault && !s.hasList(pair.ranges) {
			warnings = append(warnings, code.problem("", "has no effect without "+s.prefix+pair.ranges.name))
		}
	}
	return warnings
}

func (s settings) emptyWhitelist() []*AnnotationError {
	key := s.prefix + allowRanges.alias
	_, present := s.annotations[key]
	if s.hasList(allowRanges) || !present {
		return nil
	}
	return []*AnnotationError{settingValue{key: key}.problem("", "is empty, so it restricts nobody; list addresses or remove it")}
}

func (s settings) hasList(list setting) bool {
	_, ok := s.find(list)
	return ok || len(s.misspeltLists(list)) > 0
}

var knownNames = []string{
	allowRanges.name, allowRanges.alias, denyRanges.name,
	allowCode.name, allowCode.alias, denyCode.name,
}

// synonyms turns other ways to write a name into the known one.
var synonyms = strings.NewReplacer(
	"_", "-", "blacklist", "denylist", "blocklist", "denylist",
	"black-list", "denylist", "block-list", "denylist", "deny-list", "denylist",
	"white-list", "whitelist", "allow-list", "allowlist",
)

// unrelatedNames are real settings of ingress-nginx that resemble the known names.
// They are written as synonyms leaves them.
var unrelatedNames = []string{
	"limit-allowlist", "limit-whitelist", "annotation-value-word-denylist",
	"nginx-status-ipv4-whitelist", "nginx-status-ipv6-whitelist",
}

// A misspelling is a value whose key seems meant as a known one.
type misspelling struct {
	settingValue
	name string // the known name
}

func findMisspellings(values map[string]string, prefix string, isDefault bool) (found []misspelling) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name, ok := intendedName(key, prefix)
		if !ok || key == prefix+name {
			continue
		}
		if isDefault && name == allowRanges.name {
			name = allowRanges.alias // the only spelling in ingress-nginx's ConfigMap
		}
		// The same value under both keys serves two controllers during a migration.
		if right, present := values[prefix+name]; !present || right != values[key] {
			found = append(found, misspelling{settingValue{key, values[key], isDefault}, name})
		}
	}
	return found
}

// misspeltLists returns the misspelt values that are enforced as the given list.
func (s settings) misspeltLists(list setting) (values []settingValue) {
	for _, m := range s.misspelt {
		if s.enforcesAs(m, list) {
			values = append(values, m.settingValue)
		}
	}
	return values
}

// enforcesAs reports whether m is enforced as the given list. An annotation with the right
// key overrides a default, and also another allowlist, which may serve another controller.
func (s settings) enforcesAs(m misspelling, list setting) bool {
	right, ok := s.find(list)
	overridden := ok && !right.isDefault && (m.isDefault || list == allowRanges)
	return (m.name == list.name || m.name == list.alias) && strings.TrimSpace(m.text) != "" && !overridden
}

func (s settings) misspeltKeys() (warnings []*AnnotationError) {
	for _, m := range s.misspelt {
		effect, meant := "has no effect", s.prefix+m.name
		if s.enforcesAs(m, allowRanges) || s.enforcesAs(m, denyRanges) {
			effect = "is enforced here, but ingress-nginx ignores it"
		}
		if m.isDefault {
			meant = m.name
		}
		warnings = append(warnings, m.problem("", effect+"; did you mean "+meant+"?"))
	}
	return warnings
}

// intendedName returns the known name that key is or resembles.
func intendedName(key, prefix string) (string, bool) {
	if len(key) > maxKey {
		return "", false
	}
	name := synonyms.Replace(strings.ToLower(strings.TrimSpace(key[strings.LastIndexByte(key, '/')+1:])))
	if known, ok := nearestName(name); ok {
		return known, true
	}
	// Keywords alone would also match the annotations of other products.
	if !strings.HasPrefix(key, prefix) || slices.Contains(unrelatedNames, name) {
		return "", false
	}
	return nameByKeywords(name)
}

// nearestName returns the known name that name ends in, or differs from by a few typos.
func nearestName(name string) (string, bool) {
	const maxTypos = 3
	nearest, typos := "", maxTypos+1
	for _, known := range knownNames {
		if strings.HasSuffix(name, known) { // also finds a "." in place of the "/"
			return known, true
		}
		if max(len(name)-len(known), len(known)-len(name)) > maxTypos {
			continue
		}
		if d := editDistance(name, known); d < typos {
			nearest, typos = known, d
		}
	}
	return nearest, nearest != ""
}

// nameByKeywords returns the known name for one such as "ip-whitelist" or "blocked-source-ranges".
func nameByKeywords(name string) (string, bool) {
	firstWord, _, isRange := strings.Cut(name, "source-range")
	var known string
	switch {
	case strings.Contains(name, "allowlist"):
		known = allowRanges.name
	case strings.Contains(name, "whitelist"):
		known = allowRanges.alias
	case strings.Contains(name, "denylist"):
		known = denyRanges.name
	case !isRange:
		return "", false
	case strings.HasPrefix(firstWord, "den") || strings.HasPrefix(firstWord, "bl"): // deny, denied, block, black
		known = denyRanges.name
	default:
		known = allowRanges.name
	}
	if strings.Contains(name, "code") || strings.Contains(name, "status") {
		known += "-deny-code"
	}
	return known, true
}

// editDistance counts the bytes to insert, delete or replace to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
