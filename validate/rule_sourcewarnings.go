package validate

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
)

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
