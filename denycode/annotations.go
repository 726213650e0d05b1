package denycode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"unicode"

	"go4.org/netipx"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// FromAnnotations reads the source ranges of an Ingress as ingress-nginx does,
// and the statuses to refuse with. Under the prefix "nginx.ingress.kubernetes.io/":
//
//	denylist-source-range             these clients are refused, whatever else is set
//	denylist-source-range-deny-code   their status
//	allowlist-source-range            if set, all other clients are refused
//	allowlist-source-range-deny-code  their status
//
// A key may say "whitelist" in place of "allowlist"; it is used when the allowlist
// annotation is absent or empty. Ranges are addresses and CIDR blocks separated by
// commas. Codes are 400 to 599, and 403 by default. With neither list everyone is permitted.
//
// A list under a misspelt key or another prefix is enforced too, though it only ever
// refuses more clients. [AnnotationReader.Warnings] names such keys.
//
// A bad or empty value is an error, and the returned Rules then refuse everyone.
// The error joins, as errors.Join does, one [*AnnotationError] for each problem,
// up to 20 for each annotation.
func FromAnnotations(annotations map[string]string) (Rules, error) {
	return AnnotationReader{}.Rules(annotations)
}

// An AnnotationReader is [FromAnnotations] with the settings of an ingress
// controller. The zero value has ingress-nginx's defaults.
type AnnotationReader struct {
	// Prefix is the part of a key before the "/". The default is DefaultPrefix.
	Prefix string

	// Defaults is the data of the controller's ConfigMap, where the keys have no
	// prefix. An annotation replaces its default. As in ingress-nginx, an empty
	// value or item in Defaults is skipped. The clients in "block-cidrs" get 403,
	// whatever the annotations say. Other keys are ignored.
	//
	// ingress-nginx's ConfigMap has only "whitelist-source-range", so here that key
	// wins. "allowlist-source-range" is used in its absence, and gets a warning.
	Defaults map[string]string
}

// An AnnotationError is a problem with one annotation or default.
type AnnotationError struct {
	Key     string // with its prefix, as in the map
	Default bool   // Key is in AnnotationReader.Defaults, not in the annotations
	Item    string // the part of the value that is wrong, cut to 100 bytes; may be empty
	Detail  string // the cause and the fix, without Key and Item
}

// Error names the key, the item and the cause.
func (e *AnnotationError) Error() string {
	where := "annotation "
	if e.Default {
		where = "default "
	}
	where += text.Safe(e.Key, maxKey)
	if e.Item != "" {
		where += ": " + text.Quote(e.Item)
	}
	return where + ": " + e.Detail
}

// maxKey is the longest key that Kubernetes accepts.
const maxKey = 253 + 1 + 63

// Rules reads annotations as [FromAnnotations] describes. A Prefix that no
// annotation can have is an error too, since it would permit everyone.
func (a AnnotationReader) Rules(annotations map[string]string) (Rules, error) {
	if prefix := strings.TrimSuffix(a.keyPrefix(), "/"); !host.IsName(prefix) || strings.HasSuffix(prefix, ".") || strings.Contains(prefix, "_") {
		return Rules{}, fmt.Errorf("%s is not the prefix of an annotation; write a DNS name such as %s", text.Quote(a.Prefix), DefaultPrefix)
	}
	p := annotationParser{settings: a.settings(annotations)}
	deniedStatus, unlistedStatus := p.status(denyCode), p.status(allowCode)
	if p.hasDefault(blockCIDRs) {
		p.addRanges(settingValue{blockCIDRs, p.defaults[blockCIDRs], true}, http.StatusForbidden)
	}
	if denied, ok := p.find(denyRanges); ok {
		p.addRanges(denied, deniedStatus)
	}
	for _, denied := range p.misspeltLists(denyRanges) {
		p.addMisspeltDenylist(denied, deniedStatus)
	}

	unlisted, firstAllow := Rule{all: true}, len(p.rules)
	if allowed, ok := p.find(allowRanges); ok {
		p.addRanges(allowed, 0)
		unlisted.status, unlisted.origin = unlistedStatus, allowed.origin()
	}
	for _, allowed := range p.misspeltLists(allowRanges) {
		if unlisted.status == 0 {
			p.addValidRanges(allowed, 0)
		} else {
			p.narrowAllowlist(firstAllow, allowed)
		}
		unlisted.status, unlisted.origin = unlistedStatus, allowed.origin()
	}
	if len(p.errs) > 0 {
		return Rules{}, errors.Join(p.errs...)
	}
	return newRules(append(p.rules, unlisted)), nil
}

// keyPrefix returns the prefix with its slash.
func (a AnnotationReader) keyPrefix() string {
	return strings.TrimSuffix(cmp.Or(a.Prefix, DefaultPrefix), "/") + "/"
}

func (a AnnotationReader) settings(annotations map[string]string) settings {
	prefix := a.keyPrefix()
	misspelt := append(findMisspellings(annotations, prefix, false), findMisspellings(a.Defaults, "", true)...)
	return settings{prefix, annotations, a.Defaults, misspelt}
}

// An annotationParser collects the rules and the errors of one Ingress.
type annotationParser struct {
	settings
	rules []Rule
	errs  []error
}

// status returns the status that a code setting gives. A bad code is an error even
// where nothing uses it, because a later edit would otherwise take the site down.
func (p *annotationParser) status(s setting) uint16 {
	v, ok := p.find(s)
	if !ok {
		return http.StatusForbidden
	}
	status := p.parseCode(v)
	if alias := p.prefix + s.alias; s.alias != "" && v.key != alias && p.annotations[alias] != "" {
		p.parseCode(settingValue{key: alias, text: p.annotations[alias]})
	}
	return status
}

func (p *annotationParser) parseCode(v settingValue) uint16 {
	item := strings.TrimSpace(v.text)
	code, err := parseCode(item)
	if err != nil {
		p.errs = append(p.errs, v.problem(item, err.Error()))
	}
	return code
}

// addRanges adds a rule for each item of v, and an error for each bad one.
func (p *annotationParser) addRanges(v settingValue, status uint16) {
	badItems := p.addValidRanges(v, status)
	if p.skipsBadItems(v) {
		return
	}
	for _, bad := range badItems {
		p.errs = append(p.errs, bad)
	}
}

// addValidRanges adds a rule for each valid item of v, and returns the first bad ones.
func (p *annotationParser) addValidRanges(v settingValue, status uint16) (badItems []*AnnotationError) {
	var err error
	switch {
	case len(v.text) > maxText:
		err = errTooMuchText
	case len(p.rules)+strings.Count(v.text, ",")+1 >= maxRules: // leave room for the final "all" rule
		err = errTooManyRules
	case strings.TrimSpace(v.text) == "":
		err = errors.New("the value is empty; list addresses or remove the annotation")
	}
	if err != nil {
		p.errs = append(p.errs, v.problem("", err.Error()))
		return nil
	}
	origin := v.origin()
	return v.eachRange(func(prefix netip.Prefix) {
		p.rules = append(p.rules, Rule{prefix: prefix, status: status, origin: origin})
	})
}

// addMisspeltDenylist refuses the clients in v, or everyone if an item cannot be read.
func (p *annotationParser) addMisspeltDenylist(v settingValue, status uint16) {
	if badItems := p.addValidRanges(v, status); len(badItems) > 0 {
		p.rules = append(p.rules, Rule{all: true, status: status, origin: v.origin()})
	}
}

// narrowAllowlist replaces the allow rules, which start at index first, with rules for the
// clients that v lists as well.
func (p *annotationParser) narrowAllowlist(first int, v settingValue) {
	var allowed, listed netipx.IPSetBuilder
	for _, rule := range p.rules[first:] {
		allowed.AddPrefix(rule.prefix)
	}
	v.eachRange(listed.AddPrefix)
	listedSet, _ := listed.IPSet() // only an invalid prefix is an error
	allowed.Intersect(listedSet)
	p.rules = p.rules[:first]
	origin := v.origin()
	for _, prefix := range setPrefixes(&allowed) {
		p.rules = append(p.rules, Rule{prefix: prefix, origin: origin})
	}
}

// eachRange calls add with each valid item of v, and returns the first bad ones.
func (v settingValue) eachRange(add func(netip.Prefix)) (badItems []*AnnotationError) {
	number := 0
	for item := range strings.SplitSeq(v.text, ",") {
		number++
		if item = strings.TrimSpace(item); item == "" && v.isDefault {
			continue
		}
		prefix, err := parseItem(item, number)
		if err == nil {
			add(prefix)
			continue
		}
		if len(badItems) < maxErrors {
			badItems = append(badItems, v.problem(item, err.Error()))
		}
	}
	return badItems
}

// parseItem reads the trimmed text between two commas.
func parseItem(item string, number int) (netip.Prefix, error) {
	prefix, err := parsePrefix(item)
	if err == nil {
		return prefix, nil
	}
	firstWord := item
	if end := strings.IndexFunc(item, unicode.IsSpace); end >= 0 {
		firstWord = item[:end]
	}
	_, firstWordErr := parsePrefix(firstWord)
	switch {
	case item == "":
		err = fmt.Errorf("item %d is empty; remove the extra comma", number)
	case strings.Contains(item, "#"):
		err = errors.New(`a "#" inside a YAML string is not a comment; move it out of the value`)
	case strings.Contains(item, ";"):
		err = errors.New("separate items with commas, not semicolons")
	case firstWordErr == nil:
		err = fmt.Errorf("a comma is missing after %s", text.Quote(firstWord))
	}
	return netip.Prefix{}, err
}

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
