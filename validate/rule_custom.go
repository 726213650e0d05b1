package validate

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// CEL is what admission runs for a [Custom] rule.
type CEL struct {
	// Expression is true of a valid value, which it calls self. It must be true
	// whenever the Go function is. Test a field with has(), unless it is [Required].
	// Its cost is taken to be that of an expression without loops.
	//
	// In the admission policy self is plain JSON, whatever the schema says: a time
	// is a string, and 1.0 is an integer. Convert with timestamp() and double().
	Expression string

	// InCRD adds Expression to the CRD too. Set it only if the expression gives an
	// answer for every value that may be stored: the API server refuses any update,
	// even of the finalizers, to an object on which a CRD's expression ends in an
	// error, as duration(self) does on "1d". It also refuses a CRD with an
	// expression whose cost it cannot estimate, such as one on the parts of url(self).
	InCRD bool

	// Looser says why Expression accepts values that the function refuses. The
	// page shows it. Leave it empty if the two agree.
	Looser string
}

// Custom makes a rule of a Go function. The value is decoded into a T as
// Kubernetes decodes it, with case-sensitive keys; T may be the field's own Go
// type. message says what is wrong and how to fix it, as in "must not be all
// zero". With a nil cel the rule holds at run time only, and the page says so.
//
// valid is not called with a value that a built-in rule refuses. The fields and
// items inside the value may still be invalid or missing.
func Custom[T any](message string, valid func(T) bool, cel *CEL) Rule {
	err := checkOneLine(message)
	if valid == nil {
		err = errors.New("the function is nil")
	} else if cel != nil && strings.TrimSpace(cel.Expression) == "" {
		err = errors.New("the CEL expression is empty; pass nil for a rule that holds at run time only")
	}
	if err != nil {
		return badRule("Custom: %w", err)
	}

	c := check{kind: customCheck, types: jsonvalue.Any, text: checkText{summary: message, message: message, opaqueArguments: true}}
	c.validate = func(v any, at location) field.ErrorList {
		var value T
		data, err := json.Marshal(v)
		if err != nil || utiljson.Unmarshal(data, &value) != nil {
			// The decoder's error is left out, since it may quote all of the value.
			return field.ErrorList{field.TypeInvalid(at.path, quotable(v), "has a value of the wrong type or form, and "+message)}
		}
		if !valid(value) {
			return at.invalid(v, message)
		}
		return nil
	}
	if reflect.TypeFor[T]().Kind() == reflect.String {
		c.types = jsonvalue.String
	}
	if cel == nil {
		c.cel.looserReason = "a custom rule has no CEL"
		return newRule(c)
	}
	c.cel, c.crd.excluded = cel.condition(c.types), !cel.InCRD
	return newRule(c)
}

func (cel *CEL) condition(types jsonvalue.Type) celCondition {
	expr := strings.TrimSpace(cel.Expression)
	condition := celCondition{looserReason: cel.Looser}
	if types != jsonvalue.String {
		condition.cost = fixedCost(10 * len(expr))
	}
	condition.write = func(_ *celEnv, v string) string {
		switch {
		case v == "self":
			return expr
		case strings.Contains(expr, "//"): // a comment would swallow the parenthesis
			return celexpr.Let("self", v, expr+"\n")
		}
		return celexpr.Let("self", v, expr)
	}
	return condition
}
