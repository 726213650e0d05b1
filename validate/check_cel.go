package validate

import (
	"fmt"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A celEnv is the place for which a check writes its CEL: an admission policy,
// where values have no static type, or a CRD, where they have that of the schema.
type celEnv struct {
	node crdschema.Node // in a CRD, the schema of the value; nil in a policy

	// In a policy, defineVariable names a large constant so that it is written
	// once, and sibling is the expression for the value of checkInputs.sibling.
	defineVariable func(name, expr string) string
	sibling        string

	err error // set by a check that cannot be written
}

// constant returns an expression for the value of expr.
func (env *celEnv) constant(name, expr string) string {
	if env.defineVariable == nil {
		return expr
	}
	return env.defineVariable(name, expr)
}

// isSet returns the condition that the field name of v is present and not empty.
func (env *celEnv) isSet(v, name string) string {
	if env.node == nil {
		return "!(" + celexpr.IsEmpty(celexpr.Get(v, name)) + ")"
	}
	selected := v + "." + celexpr.Property(name)
	switch node := env.node.Child(name); node.Type() {
	case jsonvalue.List:
		return fmt.Sprintf("(has(%s) && size(%[1]s) > 0)", selected)
	case jsonvalue.String, jsonvalue.String | jsonvalue.Integer:
		if !node.HasTypedFormat() {
			return fmt.Sprintf("(has(%s) && %[1]s != '')", selected)
		}
	}
	return "has(" + selected + ")"
}

// simpleCEL is a condition that needs no celEnv and has a fixed cost.
func simpleCEL(cost int, write func(v string) string) celCondition {
	return celCondition{write: func(_ *celEnv, v string) string { return write(v) }, cost: fixedCost(cost)}
}
