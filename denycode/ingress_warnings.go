package denycode

import (
	"net/netip"
	"slices"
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
