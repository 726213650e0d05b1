package validate

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MaxItems bounds the items of a list or the entries of a map. An admission
// policy needs it wherever the items have rules, to stay within its cost limit.
func MaxItems(most int) Rule {
	if most < 1 {
		return badRule("MaxItems(%d): the limit must be at least 1", most)
	}
	doc := fmt.Sprintf("at most %d items", most)
	return newRule(check{
		shape: aList | anObject, doc: doc, message: "must have " + doc, limit: most, cost: flatCost(10),
		keywords: schemaNode{"maxItems": int64(most), "maxProperties": int64(most)},
		cel:      func(_ *celEnv, v string) string { return fmt.Sprintf("size(%s) <= %d", v, most) },
		test: func(v any, s site) field.ErrorList {
			list, _ := v.([]any)
			entries, _ := v.(map[string]any)
			if n := len(list) + len(entries); n > most {
				return field.ErrorList{field.TooMany(s.path, n, most)}
			}
			return nil
		},
	})
}

// Unique asks that no two items of a list agree in all of the fields named by
// keys. Without keys it compares whole items. It is a rule on the list, so any
// change to the list has it checked again.
func Unique(keys ...string) Rule {
	doc := "no item twice"
	if len(keys) > 0 {
		doc = "no two items with the same " + strings.Join(keys, " and ")
	}
	for _, key := range keys {
		if err := checkFieldName(key); err != nil {
			return badRule("Unique: %w", err)
		}
	}
	message := "must have " + doc + "; remove the repeat"
	return newRule(check{
		shape: aList, doc: doc, message: message, refers: keys, noRepeats: true, notInCRD: true,
		cost: func(n int) int { return n*n*(8+len(keys)/10) + n*(visitCost+10*len(keys)) },
		test: func(v any, s site) (errs field.ErrorList) {
			first := map[string]int{}
			for i, item := range v.([]any) {
				id := identity(uniqueKey(item, keys))
				if j, seen := first[id]; seen {
					err := field.Duplicate(s.path.Index(i), shown(item))
					if mayHoldSecret(item) {
						err.BadValue = field.OmitValueType{}
					}
					err.Detail = fmt.Sprintf("repeats item %d; the list must have %s", j, doc)
					errs = append(errs, err)
				} else {
					first[id] = i
				}
			}
			return errs
		},
		cel: func(_ *celEnv, v string) string {
			// Lists are compared at a flat cost, however long the strings in them.
			key := "[item]"
			if len(keys) > 0 {
				key = celList(keys, func(key string) string { return optional("item", key) + ".orValue(dyn(null))" })
			}
			return let("keys", v+".map(item, "+key+")", "keys.all(a, keys.exists_one(b, a == b))")
		},
	})
}

func uniqueKey(item any, keys []string) any {
	if len(keys) == 0 {
		return item
	}
	key := make([]any, len(keys))
	for i, name := range keys {
		key[i] = member(item, name)
	}
	return key
}
