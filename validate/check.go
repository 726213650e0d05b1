package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A check is one requirement on a value, written once for each layer that can
// enforce it: Go, the admission policy and the CRD. A [Rule] is a list of checks.
type check struct {
	kind  checkKind
	path  fieldpath.Path // to the values that it checks
	types jsonvalue.Type // a value of another type is an error, and validate never sees it
	text  checkText

	validate func(v any, at location) field.ErrorList
	cel      celCondition
	crd      crdConstraint

	limit  sizeLimit
	inputs checkInputs
	form   *destination.Form // set if the value names a network destination

	// withSchemes, if set, returns the checks that replace this one when another
	// rule on the field names other schemes.
	withSchemes func(schemes []string) []check
}

// A checkKind marks the checks that some layer treats in a special way.
type checkKind uint8

const (
	ordinaryCheck  checkKind = iota
	customCheck              // the Go function and the CEL are the caller's own
	requiredField            // the object has the field inputs.fields[0]
	uniqueItems              // the items differ in inputs.fields
	forbiddenCheck           // the field is not set
	immutableCheck           // the field equals that of the old object
)

// checkText is how a check describes itself and its refusals.
type checkText struct {
	summary string // for the page: "at most 63 characters"
	message string // for a refusal: "must be at most 63 characters"

	// Two checks on one field that have the same message and arguments are merged,
	// unless opaqueArguments says that they may differ in a function or a policy.
	arguments       string
	opaqueArguments bool

	hidesOtherErrors bool // if it fails, the value's other errors are noise
	redactValue      bool // the value may hold a password, which no message may quote
}

// A celCondition is a check in CEL. The zero value stands for a check that only Go can make.
type celCondition struct {
	// write returns the condition on the expression v.
	write func(env *celEnv, v string) string

	// cost returns an upper bound on the condition's cost for a string of that many
	// characters, or a collection of that many items. Nil stands for patternCost.
	cost func(size int) int

	// looserReason says why admission accepts some values that Go refuses, if it does.
	looserReason string
}

// A crdConstraint says how a CRD enforces a check: by keywords if it has them,
// and otherwise by its CEL.
type crdConstraint struct {
	keywords  crdschema.Node
	preferCEL bool // CEL has the better message, so keywords are for where it cannot be used

	// excluded keeps the check out of the CRD: the API server cannot estimate the
	// cost of its CEL, the CEL may end in an error, or it holds an admin's settings.
	excluded bool

	optionalField bool // it is no error if the CRD lacks the field
}

// A sizeLimit is the greatest length, or number of items, that passes a check.
// The cost of the other checks on the value is estimated from it.
type sizeLimit struct {
	max       int  // 0 for no limit
	isDefault bool // it is a rule's default, which Length replaces
}

// checkInputs lists what a check reads, where that is not simply its whole value.
type checkInputs struct {
	// fields are the fields that it names in the object, or in each item of the
	// list. The CRD must have them.
	fields []string

	// paths lead to the other values inside its own that it reads. The CRD must have them too.
	paths []fieldpath.Path

	// watched, if set, are the only fields of the object whose change has it
	// checked again. So does a change in the result of derived, which CEL ignores.
	watched []string
	derived func(v any) any

	sibling    string                      // a field beside the value, which it gets as location.sibling
	conditions []admissionpolicy.Condition // on other fields; it applies only while all of them hold
}

// A location is where a value was found.
type location struct {
	path      *field.Path
	namespace string
	sibling   any // the value of checkInputs.sibling
}

// checksOldItems reports whether, in a list that has changed, c also applies to
// the items that have not. The API server treats OpenAPI keywords so, and all
// layers must agree.
func (c *check) checksOldItems() bool { return c.crd.keywords != nil || c.kind == requiredField }

// requiredName returns the field whose presence c asks for, or "".
func (c *check) requiredName() string {
	if c.kind != requiredField {
		return ""
	}
	return c.inputs.fields[0]
}

// readPaths returns the path of c's value, and those of the values inside it that c names.
func (c *check) readPaths() []fieldpath.Path {
	paths, object := []fieldpath.Path{c.path}, c.path
	if c.types == jsonvalue.List {
		object = object.With(fieldpath.EachItem)
	}
	for _, name := range c.inputs.fields {
		paths = append(paths, object.With(name))
	}
	for _, p := range c.inputs.paths {
		paths = append(paths, c.path.With(p...))
	}
	return paths
}

// siblingPath returns the path of inputs.sibling, or nil.
func (c *check) siblingPath() fieldpath.Path {
	if c.inputs.sibling == "" {
		return nil
	}
	return c.path.Sibling(c.inputs.sibling)
}

// dependencies returns the paths of the other fields that c's answer depends on.
func (c *check) dependencies() []fieldpath.Path {
	var paths []fieldpath.Path
	for _, cond := range c.inputs.conditions {
		paths = append(paths, cond.Path)
	}
	if sibling := c.siblingPath(); sibling != nil {
		paths = append(paths, sibling)
	}
	return paths
}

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
