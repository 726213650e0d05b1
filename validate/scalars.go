package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Range asks for an integer from least to most.
func Range(least, most int64) Rule {
	if least > most {
		return badRule("Range(%d, %d): the limits are not in order", least, most)
	}
	doc := fmt.Sprintf("an integer from %d to %d", least, most)
	c := check{
		shape: anInteger, doc: doc, message: "must be " + doc, cost: flatCost(20),
		test: func(v any, s site) field.ErrorList {
			if n := v.(int64); n < least || n > most {
				return s.invalid(v, "must be "+doc)
			}
			return nil
		},
		cel: func(_ *celEnv, v string) string { return celInteger(v, least, most) },
	}
	// A CRD holds its bounds as float64, which would round a larger one.
	if least >= -1<<53 && most <= 1<<53 {
		c.keywords = schemaNode{"minimum": least, "maximum": most}
	}
	return newRule(c)
}

// celInteger returns the condition that the number v is an integer from least to
// most. The API server takes 530000.0000000001 for an integer and stores it as it
// is, and then no typed client can list the resource.
func celInteger(v string, least, most int64) string {
	return fmt.Sprintf("%s >= %d && %[1]s <= %[3]d && %[1]s == int(%[1]s)", v, least, most)
}

// Bool asks for true or false. It is how to say that both are safe.
func Bool() Rule {
	return newRule(check{
		shape: aBoolean, doc: "true or false", message: "must be true or false", cost: flatCost(10),
		keywords: schemaNode{}, // the type says it all
		test:     func(any, site) field.ErrorList { return nil },
		cel:      func(_ *celEnv, v string) string { return "type(" + v + ") == bool" },
	})
}
