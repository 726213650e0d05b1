package validate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// MaxItems limits the items of a list or the entries of a map. An admission
// policy needs it wherever the items have rules, to stay within its cost limit.
func MaxItems(most int) Rule {
	if most < 1 {
		return badRule("MaxItems(%d): the limit must be at least 1", most)
	}
	summary := fmt.Sprintf("at most %d items", most)
	return newRule(check{
		types: jsonvalue.List | jsonvalue.Object,
		text:  checkText{summary: summary, message: "must have " + summary},
		validate: func(v any, at location) field.ErrorList {
			list, _ := v.([]any)
			entries, _ := v.(map[string]any)
			if n := len(list) + len(entries); n > most {
				return field.ErrorList{field.TooMany(at.path, n, most)}
			}
			return nil
		},
		cel:   simpleCEL(10, func(v string) string { return fmt.Sprintf("size(%s) <= %d", v, most) }),
		crd:   crdConstraint{keywords: crdschema.Node{"maxItems": int64(most), "maxProperties": int64(most)}},
		limit: sizeLimit{max: most},
	})
}

// Unique asks that no two items of a list agree in all of the fields named by
// keys. Without keys it compares whole items. It is a rule on the list, so any
// change to the list has it checked again.
func Unique(keys ...string) Rule {
	keys = slices.Clone(keys)
	summary := "no item twice"
	if len(keys) > 0 {
		summary = "no two items with the same " + strings.Join(keys, " and ")
	}
	for _, key := range keys {
		if err := fieldpath.CheckName(key); err != nil {
			return badRule("Unique: %w", err)
		}
	}
	return newRule(check{
		kind:     uniqueItems,
		types:    jsonvalue.List,
		text:     checkText{summary: summary, message: "must have " + summary + "; remove the repeat"},
		validate: func(v any, at location) field.ErrorList { return findRepeats(v.([]any), keys, at.path, summary) },
		cel: celCondition{
			write: func(_ *celEnv, v string) string { return celUnique(v, keys) },
			cost:  func(n int) int { return n*n*(8+len(keys)/10) + n*(stepCost+10*len(keys)) },
		},
		crd:    crdConstraint{excluded: true},
		inputs: checkInputs{fields: keys},
	})
}

func findRepeats(items []any, keys []string, at *field.Path, summary string) (errs field.ErrorList) {
	firstIndex := map[string]int{}
	for i, item := range items {
		id := jsonvalue.Key(comparedFields(item, keys))
		first, seen := firstIndex[id]
		if !seen {
			firstIndex[id] = i
			continue
		}
		err := field.Duplicate(at.Index(i), quotable(item))
		if mayHoldSecret(item) {
			err.BadValue = field.OmitValueType{}
		}
		err.Detail = fmt.Sprintf("repeats item %d; the list must have %s", first, summary)
		errs = append(errs, err)
	}
	return errs
}

func comparedFields(item any, keys []string) any {
	if len(keys) == 0 {
		return item
	}
	values := make([]any, len(keys))
	for i, name := range keys {
		values[i] = jsonvalue.Get(item, name)
	}
	return values
}

func celUnique(v string, keys []string) string {
	// Lists are compared at a fixed cost, however long the strings in them.
	compared := "[item]"
	if len(keys) > 0 {
		compared = celexpr.List(keys, func(key string) string { return celexpr.Get("item", key) })
	}
	return celexpr.Let("keys", v+".map(item, "+compared+")", "keys.all(a, keys.exists_one(b, a == b))")
}
