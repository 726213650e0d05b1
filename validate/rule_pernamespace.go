package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// PerNamespace asks for one of the strings that an administrator has bound to
// the object's namespace. A namespace that has no binding is refused everything,
// also if bindings is empty. No message shows the bindings.
func PerNamespace(bindings map[string][]string) Rule {
	bound := map[string][]string{}
	most := 0
	for namespace, values := range bindings {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return badRule("PerNamespace: %q is not the name of a namespace", clip(namespace))
		}
		if err := checkStrings(values); err != nil && len(values) > 0 {
			return badRule("PerNamespace: %s: %w", namespace, err)
		}
		bound[namespace], most = slices.Compact(slices.Sorted(slices.Values(values))), max(most, len(values))
	}
	const message = "is not bound to this namespace; use a value that is, or ask an administrator to bind it"
	return newRule(check{
		types: jsonvalue.String,
		text:  checkText{summary: "bound to the object's namespace", message: message, opaqueArguments: true},
		validate: func(v any, at location) field.ErrorList {
			if _, found := slices.BinarySearch(bound[at.namespace], v.(string)); found {
				return nil
			}
			return field.ErrorList{field.Forbidden(at.path, fmt.Sprintf("%q %s", clip(v.(string)), message))}
		},
		cel: celCondition{
			write: func(env *celEnv, v string) string { return celIsBound(env, v, bound) },
			cost:  fixedCost(most + 10*len(bound) + 100),
		},
		crd: crdConstraint{excluded: true},
	})
}

func celIsBound(env *celEnv, v string, bound map[string][]string) string {
	var rows []string
	for _, namespace := range slices.Sorted(maps.Keys(bound)) {
		if len(bound[namespace]) > 0 {
			rows = append(rows, celexpr.Quote(namespace)+": "+celexpr.List(bound[namespace], celexpr.Quote))
		}
	}
	if len(rows) == 0 {
		return "false"
	}
	table := env.constant("bindings", "{"+strings.Join(rows, ", ")+"}")
	return fmt.Sprintf("%s in %s[?%s].orValue([])", v, table, celexpr.Namespace)
}
