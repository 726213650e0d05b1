package denycode

import (
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/internal/text"
)

// DefaultPrefix is the prefix of ingress-nginx's annotations.
const DefaultPrefix = "nginx.ingress.kubernetes.io"

// A setting is the name of an annotation and of its default in the ConfigMap. It may
// have an alias, an older name that is used when the first is absent or empty.
type setting struct{ name, alias string }

var (
	allowRanges = setting{"allowlist-source-range", "whitelist-source-range"}
	allowCode   = setting{"allowlist-source-range-deny-code", "whitelist-source-range-deny-code"}
	denyRanges  = setting{name: "denylist-source-range"}
	denyCode    = setting{name: "denylist-source-range-deny-code"}
)

// blockCIDRs is the ConfigMap's denylist for all Ingresses. No annotation replaces it.
const blockCIDRs = "block-cidrs"

// settings are the annotations of one Ingress, with the ConfigMap's defaults behind them.
type settings struct {
	prefix                string // with its slash
	annotations, defaults map[string]string
	misspelt              []misspelling // of the annotations, then of the defaults
}

// A settingValue is the text of a setting, and where it was found.
type settingValue struct {
	key, text string
	isDefault bool
}

// find returns the value that is in force: the annotation, its alias, or the default.
func (s settings) find(wanted setting) (settingValue, bool) {
	key := s.prefix + wanted.name
	given, present := s.annotations[key]
	if alias := s.prefix + wanted.alias; given == "" && wanted.alias != "" && s.annotations[alias] != "" {
		return settingValue{key: alias, text: s.annotations[alias]}, true
	}
	if present {
		return settingValue{key: key, text: given}, true
	}
	return s.findDefault(wanted)
}

// findDefault returns the value that the ConfigMap gives to a setting.
func (s settings) findDefault(wanted setting) (settingValue, bool) {
	keys := []string{wanted.name, wanted.alias}
	if wanted == allowRanges {
		keys = []string{wanted.alias, wanted.name} // ingress-nginx enforces only the alias here
	}
	for _, key := range keys {
		if s.hasDefault(key) {
			return settingValue{key, s.defaults[key], true}, true
		}
	}
	return settingValue{}, false
}

func (s settings) hasDefault(key string) bool {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return key != "" && strings.TrimFunc(s.defaults[key], isSeparator) != ""
}

// skipsBadItems reports whether a bad item of v is a warning instead of an error, so
// that stored ConfigMaps keep loading. That is so in block-cidrs, and in the whitelist of a
// ConfigMap that also has an allowlist.
func (s settings) skipsBadItems(v settingValue) bool {
	return v.isDefault && (v.key == blockCIDRs || v.key == allowRanges.alias && s.hasDefault(allowRanges.name))
}

// origin returns the text for [Rule.Origin].
func (v settingValue) origin() *string {
	if v.isDefault {
		return new("default " + v.key)
	}
	return &v.key
}

// problem describes what is wrong with an item of v, or with all of v if item is "".
func (v settingValue) problem(item, detail string) *AnnotationError {
	const limit = 100
	if len(item) > limit {
		item = text.Safe(item, limit)
	}
	return &AnnotationError{Key: v.key, Default: v.isDefault, Item: item, Detail: detail}
}
