package denycode

import (
	"maps"
	"slices"
	"strings"
)

// Warnings reports annotations and defaults that look like a restriction and
// have no effect, which would leave a site open without a word:
//
//   - a known name under another prefix, such as the old "ingress.kubernetes.io/";
//   - a misspelt name, or one such as "blacklist-source-range";
//   - a whitelist annotation or default that differs from the allowlist one that overrides it;
//   - an empty whitelist annotation, such as a template leaves, with no list in its place;
//   - a code without its list;
//   - the default "block-cidrs", which ingress-nginx enforces and this package does not.
//
// They do not change what [AnnotationReader.Rules] returns. The order is stable.
func (a AnnotationReader) Warnings(annotations map[string]string) []*AnnotationError {
	r := reading{prefix: a.keyPrefix(), annotations: annotations, defaults: a.Defaults}
	warnings := slices.Concat(nearMisses(annotations, r.prefix, false), nearMisses(a.Defaults, "", true))

	overridden := func(v value, by string) {
		warnings = append(warnings, v.fault("", "has no effect, because "+by+" is set; merge the two"))
	}
	for _, s := range []setting{allowRanges, allowCode} {
		key, alias := r.prefix+s.name, r.prefix+s.alias
		if annotations[key] != "" && annotations[alias] != "" && annotations[key] != annotations[alias] {
			overridden(value{key: alias}, key)
		}
		if v, other := r.findDefault(s), a.Defaults[s.alias]; v.key == s.name && other != "" && other != v.text {
			overridden(value{key: s.alias, isDefault: true}, s.name)
		}
	}
	for _, pair := range []struct{ code, ranges setting }{{allowCode, allowRanges}, {denyCode, denyRanges}} {
		code, hasCode := r.find(pair.code)
		if _, hasRanges := r.find(pair.ranges); hasCode && !code.isDefault && !hasRanges {
			warnings = append(warnings, code.fault("", "has no effect without "+r.prefix+pair.ranges.name))
		}
	}
	if _, hasRanges := r.find(allowRanges); !hasRanges {
		alias := r.prefix + allowRanges.alias
		if _, present := annotations[alias]; present {
			warnings = append(warnings, value{key: alias}.fault("", "is empty, so it restricts nobody; list addresses or remove it"))
		}
	}
	if key := "block-cidrs"; strings.TrimSpace(a.Defaults[key]) != "" {
		warnings = append(warnings, value{key: key, isDefault: true}.fault("", "is not read; add its addresses to each "+denyRanges.name))
	}
	return warnings
}

// otherLists are settings of ingress-nginx that only sound like ours, after synonyms.
var otherLists = []string{
	"limit-allowlist", "limit-whitelist", "annotation-value-word-denylist",
	"nginx-status-ipv4-whitelist", "nginx-status-ipv6-whitelist",
}

var knownNames = []string{
	allowRanges.name, allowRanges.alias, denyRanges.name,
	allowCode.name, allowCode.alias, denyCode.name,
}

// nearMisses reports the keys that seem meant as prefix and a known name.
func nearMisses(values map[string]string, prefix string, isDefault bool) []*AnnotationError {
	var warnings []*AnnotationError
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name, ok := meantName(key, prefix)
		// The same value under both keys serves two controllers during a migration.
		if right, present := values[prefix+name]; ok && (!present || right != values[key]) {
			warnings = append(warnings, value{key: key, isDefault: isDefault}.fault("", "has no effect; did you mean "+prefix+name+"?"))
		}
	}
	return warnings
}

// synonyms turns other ways to write a name into ours.
var synonyms = strings.NewReplacer(
	"_", "-", "blacklist", "denylist", "blocklist", "denylist",
	"black-list", "denylist", "block-list", "denylist", "deny-list", "denylist",
	"white-list", "whitelist", "allow-list", "allowlist",
)

// meantName returns the known name that key is or resembles.
func meantName(key, prefix string) (string, bool) {
	if len(key) > maxKey {
		return "", false
	}
	name := synonyms.Replace(strings.ToLower(strings.TrimSpace(key[strings.LastIndexByte(key, '/')+1:])))

	const maxTypos = 3
	nearest, typos := "", maxTypos+1
	for _, known := range knownNames {
		if strings.HasSuffix(name, known) { // also with a "." in place of the "/"
			return known, true
		}
		if d := editDistance(name, known); d < typos {
			nearest, typos = known, d
		}
	}
	if nearest != "" {
		return nearest, true
	}

	// Looser guesses only under our own prefix.
	if !strings.HasPrefix(key, prefix) || slices.Contains(otherLists, name) {
		return "", false
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}
	list, _, isRange := strings.Cut(name, "source-range")
	var known string
	switch {
	case has("allowlist"):
		known = allowRanges.name
	case has("whitelist"):
		known = allowRanges.alias
	case has("denylist"):
		known = denyRanges.name
	case !isRange:
		return "", false
	case strings.HasPrefix(list, "den") || strings.HasPrefix(list, "bl"): // deny, denied, block, black
		known = denyRanges.name
	default:
		known = allowRanges.name
	}
	if has("code", "status") {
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
