package validate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
)

// maxCELRanges is how many items of one annotation admission can afford to read.
const maxCELRanges = 3000

// SourceRanges is a rule on metadata.annotations: the source-range and deny-code
// annotations must be ones that reader accepts. The zero reader is
// [denycode.FromAnnotations]. Other annotations are ignored; for a misspelt key,
// see [SourceRangeWarnings].
//
// Admission does not read a list of more than 3,000 items.
func SourceRanges(reader denycode.AnnotationReader) Rule {
	prefix, err := checkReader(reader)
	if err != nil {
		return badRule("SourceRanges: %w", err)
	}
	// Valid defaults do not affect whether an annotation is valid.
	reader = denycode.AnnotationReader{Prefix: prefix}
	return newRule(
		rangesCheck(reader, "allowlist-source-range", "whitelist-source-range"),
		rangesCheck(reader, "denylist-source-range"),
		codeCheck(reader, "allowlist-source-range-deny-code", "whitelist-source-range-deny-code"),
		codeCheck(reader, "denylist-source-range-deny-code"),
	)
}

// checkReader returns the prefix of a valid reader, without a slash.
func checkReader(reader denycode.AnnotationReader) (prefix string, err error) {
	prefix = strings.TrimSuffix(cmp.Or(reader.Prefix, denycode.DefaultPrefix), "/")
	if len(validation.IsDNS1123Subdomain(host.LowerASCII(prefix))) > 0 {
		return "", fmt.Errorf("%q is not the prefix of an annotation", clip(prefix))
	}
	_, err = reader.Rules(nil)
	return prefix, err
}

func rangesCheck(reader denycode.AnnotationReader, names ...string) check {
	c := annotationCheck(reader, names, "IP addresses and CIDR blocks, with one comma between each two")
	c.cel.looserReason = fmt.Sprintf("admission does not read a list of more than %d items", maxCELRanges)
	c.cel.cost = fixedCost(maxExpressionCost * 9 / 10)
	length := "(parts[0].contains(':') ? " + celexpr.Matches("parts[1]", `^0*(12[0-8]|1[01]\d|\d?\d)$`) + " : " + celexpr.Matches("parts[1]", `^0*(3[0-2]|[12]?\d)$`) + ")"
	item := celexpr.Let("parts", "item.trim().split('/')", celIsIP("parts[0]")+" && (size(parts) == 1 || size(parts) == 2 && "+length+")")
	c.cel.write = func(_ *celEnv, v string) string {
		return fmt.Sprintf("%s.all(text, %s)", celEffectiveValue(v, c.inputs.watched),
			celexpr.Let("items", "text.split(',')", fmt.Sprintf("size(items) > %d || items.all(item, %s)", maxCELRanges, item)))
	}
	return c
}

func codeCheck(reader denycode.AnnotationReader, names ...string) check {
	c := annotationCheck(reader, names, "an HTTP status from 400 to 599")
	c.cel.cost = fixedCost(maxExpressionCost / 4)
	c.cel.write = func(_ *celEnv, v string) string {
		// An alias must be a code even where the other key overrides it.
		texts := celEffectiveValue(v, c.inputs.watched)
		for _, alias := range c.inputs.watched[1:] {
			texts += " + [" + celexpr.Optional(v, alias) + ".orValue(dyn(''))].filter(text, text != '')"
		}
		return "(" + texts + ").all(text, " + celexpr.Matches("text.trim()", `^[45]\d\d$`) + ")"
	}
	return c
}

// celEffectiveValue returns a list of the value that takes effect, if any: that of
// the first key, unless it is missing or empty and the alias is not.
func celEffectiveValue(v string, keys []string) string {
	given := celexpr.Optional(v, keys[0])
	own := "[" + given + ".orValue(dyn(null))].filter(text, text != null)"
	if len(keys) == 1 {
		return own
	}
	return fmt.Sprintf("(%s.orValue('') == '' && %s.orValue('') != '' ? [%[2]s.value()] : %s)", given, celexpr.Optional(v, keys[1]), own)
}

// annotationCheck has the reader check one annotation, together with its alias.
func annotationCheck(reader denycode.AnnotationReader, names []string, what string) check {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = reader.Prefix + "/" + name
	}
	return check{
		types: jsonvalue.Object,
		text: checkText{
			summary: "`" + strings.Join(names, "` or `") + "` has " + what,
			message: strings.Join(keys, " or ") + " must have " + what,
		},
		crd:    crdConstraint{excluded: true},
		inputs: checkInputs{watched: keys},
		validate: func(v any, at location) (errs field.ErrorList) {
			annotations := map[string]string{}
			for _, key := range keys {
				switch value := jsonvalue.Get(v, key).(type) {
				case nil:
				case string:
					annotations[key] = value
				default:
					return field.ErrorList{field.TypeInvalid(at.path.Key(key), quotable(value), "must be a string; put it in quotes")}
				}
			}
			_, err := reader.Rules(annotations)
			for _, err := range unjoin(err) {
				if bad, ok := errors.AsType[*denycode.AnnotationError](err); ok {
					errs = append(errs, field.Invalid(at.path.Key(bad.Key), clip(bad.Item), bad.Detail))
				} else {
					errs = append(errs, field.InternalError(at.path, err))
				}
			}
			return errs
		},
	}
}

func unjoin(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	if err == nil {
		return nil
	}
	return []error{err}
}

var (
	sourceRangeNames = []string{
		"allowlist-source-range", "whitelist-source-range", "denylist-source-range",
		"allowlist-source-range-deny-code", "whitelist-source-range-deny-code", "denylist-source-range-deny-code",
	}
	sourceRangePrefixes = []string{denycode.DefaultPrefix, "ingress.kubernetes.io"}
)

// SourceRangeWarnings is a rule on metadata.annotations that gives an error for
// each annotation of which [denycode.AnnotationReader.Warnings] warns, such as a
// misspelt key, which would leave a site open. Put it beside [SourceRanges] to
// refuse these, or in a Resource of its own, whose binding is Warn, to show them.
//
// Admission finds only a known name under ingress-nginx's present or former prefix.
func SourceRangeWarnings(reader denycode.AnnotationReader) Rule {
	prefix, err := checkReader(reader)
	if err != nil {
		return badRule("SourceRangeWarnings: %w", err)
	}
	reader.Defaults = maps.Clone(reader.Defaults)
	warnings := func(v any) []*denycode.AnnotationError {
		annotations := map[string]string{}
		for key, value := range v.(map[string]any) {
			annotations[key], _ = value.(string)
		}
		return slices.DeleteFunc(reader.Warnings(annotations), func(w *denycode.AnnotationError) bool { return w.Default })
	}

	var keys []string
	var pairs [][]string // a key that has no effect, and the one that was meant
	for _, name := range sourceRangeNames {
		keys = append(keys, prefix+"/"+name)
		for _, other := range sourceRangePrefixes {
			if other != prefix {
				keys, pairs = append(keys, other+"/"+name), append(pairs, []string{other + "/" + name, prefix + "/" + name})
			}
		}
	}
	return newRule(check{
		types: jsonvalue.Object,
		text: checkText{
			summary:   "no source-range annotation that has no effect",
			message:   "must not have a source-range annotation that has no effect; write it under " + prefix + "/",
			arguments: jsonvalue.Key(reader.Defaults),
		},
		validate: func(v any, at location) (errs field.ErrorList) {
			for _, w := range warnings(v) {
				errs = append(errs, field.Forbidden(at.path.Key(text.Safe(w.Key, 100)), w.Detail))
			}
			return errs
		},
		cel: celCondition{
			write:        func(_ *celEnv, v string) string { return celNoMisplacedKey(v, pairs) },
			cost:         fixedCost(maxExpressionCost / 10),
			looserReason: "admission finds only a known name under ingress-nginx's present or former prefix",
		},
		crd:    crdConstraint{excluded: true},
		inputs: checkInputs{watched: keys, derived: func(v any) any { return warnings(v) }},
	})
}

// celNoMisplacedKey returns the condition that the first key of each pair is
// absent, or has the value of the second, as it does to serve two ingress
// controllers during a migration.
func celNoMisplacedKey(v string, pairs [][]string) string {
	return fmt.Sprintf("%s.all(p, %s[?p[0]].orValue(dyn(null)) in [dyn(null), %[2]s[?p[1]].orValue(dyn(null))])",
		celexpr.List(pairs, func(pair []string) string { return celexpr.List(pair, celexpr.Quote) }), v)
}
