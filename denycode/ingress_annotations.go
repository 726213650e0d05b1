package denycode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// DefaultPrefix is the prefix of ingress-nginx's annotations.
const DefaultPrefix = "nginx.ingress.kubernetes.io"

// A setting has a name, and perhaps an older one that counts when the first is
// absent or empty.
type setting struct{ name, alias string }

var (
	allowRanges = setting{"allowlist-source-range", "whitelist-source-range"}
	allowCode   = setting{"allowlist-source-range-deny-code", "whitelist-source-range-deny-code"}
	denyRanges  = setting{name: "denylist-source-range"}
	denyCode    = setting{name: "denylist-source-range-deny-code"}
)

// FromAnnotations reads the source ranges of an Ingress as ingress-nginx does,
// and the codes to refuse with. Under the prefix "nginx.ingress.kubernetes.io/":
//
//	denylist-source-range             these clients are refused, whatever else is set
//	denylist-source-range-deny-code   their status
//	allowlist-source-range            if set, all other clients are refused
//	allowlist-source-range-deny-code  their status
//
// "whitelist" may stand for "allowlist"; it counts when the allowlist annotation
// is absent or empty. Ranges are addresses and CIDR blocks separated by commas.
// Codes are 400 to 599, and 403 by default. With neither list everyone is
// permitted, so look at [AnnotationReader.Warnings] for a misspelt key.
//
// A bad or empty value is an error, which comes with the zero Rules. The error
// joins, as errors.Join does, one [*AnnotationError] for each fault, up to 20 of
// each annotation.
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
	// value or item in Defaults is skipped. Other keys are ignored.
	Defaults map[string]string
}

// An AnnotationError is a fault in one annotation or default.
type AnnotationError struct {
	Key     string // with its prefix, as in the map
	Default bool   // Key is of AnnotationReader.Defaults, not of the annotations
	Item    string // the part of the value that is at fault, cut to 100 bytes; may be empty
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
	r := reading{prefix: a.keyPrefix(), annotations: annotations, defaults: a.Defaults}
	deniedStatus, outsideStatus := r.code(denyCode), r.code(allowCode)
	if denied, ok := r.find(denyRanges); ok {
		r.addRanges(denied, deniedStatus)
	}
	rest := Rule{all: true}
	if allowed, ok := r.find(allowRanges); ok {
		r.addRanges(allowed, 0)
		rest.status, rest.origin = outsideStatus, allowed.origin()
	}
	if len(r.errs) > 0 {
		return Rules{}, errors.Join(r.errs...)
	}
	return newRules(append(r.rules, rest)), nil
}

// keyPrefix returns the prefix with its slash.
func (a AnnotationReader) keyPrefix() string {
	return strings.TrimSuffix(cmp.Or(a.Prefix, DefaultPrefix), "/") + "/"
}

// A reading gathers the rules and the faults of one set of annotations.
type reading struct {
	prefix                string
	annotations, defaults map[string]string

	rules []Rule
	errs  []error
}

// A value is the text of a setting, and where it was found.
type value struct {
	key, text string
	isDefault bool
}

// find returns the value that is in force.
func (r *reading) find(s setting) (value, bool) {
	key := r.prefix + s.name
	given, present := r.annotations[key]
	if alias := r.prefix + s.alias; given == "" && s.alias != "" && r.annotations[alias] != "" {
		return value{key: alias, text: r.annotations[alias]}, true
	}
	if present {
		return value{key: key, text: given}, true
	}
	v := r.findDefault(s)
	return v, v.isDefault
}

// findDefault returns the default of a setting, or the zero value.
func (r *reading) findDefault(s setting) value {
	for _, key := range []string{s.name, s.alias} {
		if key != "" && strings.TrimFunc(r.defaults[key], isCommaOrSpace) != "" {
			return value{key, r.defaults[key], true}
		}
	}
	return value{}
}

func isCommaOrSpace(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// code returns the status that is in force. A bad code is a fault even where
// nothing uses it, or it would take the site down at some later edit.
func (r *reading) code(s setting) uint16 {
	v, ok := r.find(s)
	if !ok {
		return http.StatusForbidden
	}
	code := r.parseCode(v)
	if alias := r.prefix + s.alias; s.alias != "" && v.key != alias && r.annotations[alias] != "" {
		r.parseCode(value{key: alias, text: r.annotations[alias]})
	}
	return code
}

func (r *reading) parseCode(v value) uint16 {
	item := strings.TrimSpace(v.text)
	code, err := parseCode(item)
	if err != nil {
		r.errs = append(r.errs, v.fault(item, err.Error()))
	}
	return code
}

// addRanges adds a rule for each item of v.
func (r *reading) addRanges(v value, status uint16) {
	var whole error
	switch {
	case len(v.text) > maxText:
		whole = errTooMuchText
	case len(r.rules)+strings.Count(v.text, ",")+1 >= maxRules: // the last rule is for all
		whole = errTooManyRules
	case strings.TrimSpace(v.text) == "":
		whole = errors.New("the value is empty; list addresses or remove the annotation")
	}
	if whole != nil {
		r.errs = append(r.errs, v.fault("", whole.Error()))
		return
	}

	origin, limit, number := v.origin(), len(r.errs)+maxErrors, 0
	for item := range strings.SplitSeq(v.text, ",") {
		number++
		if item = strings.TrimSpace(item); item == "" && v.isDefault {
			continue
		}
		prefix, err := parseItem(item, number)
		if err == nil {
			r.rules = append(r.rules, Rule{prefix: prefix, status: status, origin: origin})
		} else if r.errs = append(r.errs, v.fault(item, err.Error())); len(r.errs) == limit {
			return
		}
	}
}

// parseItem reads the trimmed text between two commas.
func parseItem(item string, number int) (netip.Prefix, error) {
	prefix, err := parsePrefix(item)
	if err == nil {
		return prefix, nil
	}
	first := item
	if end := strings.IndexFunc(item, unicode.IsSpace); end >= 0 {
		first = item[:end]
	}
	_, firstErr := parsePrefix(first)
	switch {
	case item == "":
		err = fmt.Errorf("item %d is empty; remove the extra comma", number)
	case strings.Contains(item, "#"):
		err = errors.New(`a "#" inside a YAML string is not a comment; move it out of the value`)
	case strings.Contains(item, ";"):
		err = errors.New("separate items with commas, not semicolons")
	case firstErr == nil:
		err = fmt.Errorf("a comma is missing after %s", text.Quote(first))
	}
	return netip.Prefix{}, err
}

func (v value) origin() *string {
	if v.isDefault {
		return new("default " + v.key)
	}
	return &v.key
}

func (v value) fault(item, detail string) *AnnotationError {
	const limit = 100
	if len(item) > limit {
		item = text.Safe(item, limit)
	}
	return &AnnotationError{Key: v.key, Default: v.isDefault, Item: item, Detail: detail}
}
