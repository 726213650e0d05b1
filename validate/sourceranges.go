package validate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/denycode"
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
	// Sound defaults have no bearing on whether an annotation is valid.
	reader = denycode.AnnotationReader{Prefix: prefix}
	return newRule(
		rangesCheck(reader, "allowlist-source-range", "whitelist-source-range"),
		rangesCheck(reader, "denylist-source-range"),
		codeCheck(reader, "allowlist-source-range-deny-code", "whitelist-source-range-deny-code"),
		codeCheck(reader, "denylist-source-range-deny-code"),
	)
}

// checkReader returns the prefix of a sound reader, without a slash.
func checkReader(reader denycode.AnnotationReader) (prefix string, err error) {
	prefix = strings.TrimSuffix(cmp.Or(reader.Prefix, denycode.DefaultPrefix), "/")
	if len(validation.IsDNS1123Subdomain(lowerASCII(prefix))) > 0 {
		return "", fmt.Errorf("%q is not the prefix of an annotation", clip(prefix))
	}
	_, err = reader.Rules(nil)
	return prefix, err
}

func rangesCheck(reader denycode.AnnotationReader, names ...string) check {
	c := settingCheck(reader, names, "IP addresses and CIDR blocks, with one comma between each two")
	c.gap = fmt.Sprintf("admission does not read a list of more than %d items", maxCELRanges)
	c.cost = flatCost(maxExpressionCost * 9 / 10)
	length := "(parts[0].contains(':') ? " + matches("parts[1]", `^0*(12[0-8]|1[01]\d|\d?\d)$`) + " : " + matches("parts[1]", `^0*(3[0-2]|[12]?\d)$`) + ")"
	item := let("parts", "item.trim().split('/')", celIsIP("parts[0]")+" && (size(parts) == 1 || size(parts) == 2 && "+length+")")
	c.cel = func(_ *celEnv, v string) string {
		return fmt.Sprintf("%s.all(text, %s)", celInForce(v, c.members),
			let("items", "text.split(',')", fmt.Sprintf("size(items) > %d || items.all(item, %s)", maxCELRanges, item)))
	}
	return c
}

func codeCheck(reader denycode.AnnotationReader, names ...string) check {
	c := settingCheck(reader, names, "an HTTP status from 400 to 599")
	c.cost = flatCost(maxExpressionCost / 4)
	c.cel = func(_ *celEnv, v string) string {
		// An alias that is not in force must be a code too.
		texts := celInForce(v, c.members)
		for _, alias := range c.members[1:] {
			texts += " + [" + optional(v, alias) + ".orValue(dyn(''))].filter(text, text != '')"
		}
		return "(" + texts + ").all(text, " + matches("text.trim()", `^[45]\d\d$`) + ")"
	}
	return c
}

// celInForce returns a list of the text that counts, if any: that of the first
// key, unless it is missing or empty and the alias is not.
func celInForce(v string, keys []string) string {
	given := optional(v, keys[0])
	own := "[" + given + ".orValue(dyn(null))].filter(text, text != null)"
	if len(keys) == 1 {
		return own
	}
	return fmt.Sprintf("(%s.orValue('') == '' && %s.orValue('') != '' ? [%[2]s.value()] : %s)", given, optional(v, keys[1]), own)
}

// settingCheck has the reader judge one annotation, together with its alias.
func settingCheck(reader denycode.AnnotationReader, names []string, what string) check {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = reader.Prefix + "/" + name
	}
	return check{
		shape: anObject, members: keys, notInCRD: true,
		doc:     "`" + strings.Join(names, "` or `") + "` has " + what,
		message: strings.Join(keys, " or ") + " must have " + what,
		test: func(v any, s site) (errs field.ErrorList) {
			annotations := map[string]string{}
			for _, key := range keys {
				switch value := member(v, key).(type) {
				case nil:
				case string:
					annotations[key] = value
				default:
					return field.ErrorList{field.TypeInvalid(s.path.Key(key), shown(value), "must be a string; put it in quotes")}
				}
			}
			_, err := reader.Rules(annotations)
			for _, err := range unjoin(err) {
				if fault, ok := errors.AsType[*denycode.AnnotationError](err); ok {
					errs = append(errs, field.Invalid(s.path.Key(fault.Key), clip(fault.Item), fault.Detail))
				} else {
					errs = append(errs, field.InternalError(s.path, err))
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
