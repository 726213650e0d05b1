package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A policyWriter turns checks into the variables and validations of a policy.
// Each validation ranges over a variable that lists the values which are there
// and have changed, so that the conditions need not think of either.
type policyWriter struct {
	resource    *Resource
	variables   []admissionv1.Variable
	validations []admissionv1.Validation
	cost        int
}

var errNoValidation = errors.New("no rule can be checked at admission")

func (w *policyWriter) write() error {
	var errs []error
	for i := range w.resource.checks {
		if c := &w.resource.checks[i]; c.cel != nil {
			errs = append(errs, w.add(c))
		}
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return err
	case len(w.validations) == 0:
		return errNoValidation
	case w.cost > maxTotalCost:
		return errors.New("the rules together could exceed the API server's CEL cost limit; lower the largest Length and MaxItems")
	}
	return nil
}

func (w *policyWriter) add(c *check) error {
	firstVariable := len(w.variables)
	env := &celEnv{share: w.variable}
	fields, rest := c.at.cut()
	changed := w.changed(c, fields)

	var condition, values, message string
	leaf := func(v string) string { condition = c.cel(env, v); return condition }
	v := admissionv1.Validation{Message: describe(c.at) + ": " + c.message, Reason: new(metav1.StatusReasonInvalid)}
	if len(rest) == 0 {
		name := "x"
		if c.foreign {
			name = "self"
		}
		body := leaf(name)
		if strings.Contains(body, "//") && c.foreign {
			body += "\n" // ends a comment
		}
		values, v.Expression = changed, fmt.Sprintf("%s.all(%s, %s)", changed, name, body)
		message = failure(c, quote(describe(fields)), "x")
	} else {
		var subject, place string
		values, subject, place = w.elements(c, fields, rest, changed)
		body := descend(subject, rest[1:], leaf)
		v.Expression = values + ".all(x, " + body + ")"
		values += ".filter(x, !(" + body + "))"
		if inner, deeper := rest[1:].cut(); len(deeper) > 0 {
			subject = ""
		} else if len(inner) > 0 {
			subject = optional(subject, inner...) + ".orValue(dyn(null))"
		}
		if len(rest) > 1 {
			place += " + " + quote(strings.TrimPrefix(path{"x"}.with(rest[1:]...).String(), "x"))
		}
		message = failure(c, place, subject)
	}
	if len(rest) > 0 || c.shape&(aString|anInteger) != 0 && c.shape != anything {
		v.MessageExpression = values + "[?0].optMap(x, " + message + ").orValue('')"
	}
	if env.err != nil {
		return fmt.Errorf("%s: %w", c.at, env.err)
	}
	if condition == "true" {
		return nil
	}

	longest := max(utf8.RuneCountInString(v.Expression), utf8.RuneCountInString(v.MessageExpression))
	for _, variable := range w.variables[firstVariable:] {
		longest = max(longest, len(variable.Expression))
	}
	if longest > maxExpression {
		return fmt.Errorf("%s: %w", c.at, tooLarge(c.doc))
	}
	cost, err := w.resource.cost(c, condition)
	w.cost += 2 * cost // the API server evaluates a message even when the value is valid
	w.validations = append(w.validations, v)
	return err
}

func tooLarge(doc string) error {
	return fmt.Errorf("the list behind %q is too large for CEL, which takes %d characters; shorten it, or enforce it at run time only", doc, maxExpression)
}

func describe(p path) string { return cmp.Or(p.String(), "the object") }

// variable defines a variable, unless there is one with that expression, and returns a reference to it.
func (w *policyWriter) variable(name, expr string) string {
	if i := slices.IndexFunc(w.variables, func(v admissionv1.Variable) bool { return v.Expression == expr }); i >= 0 {
		return "variables." + w.variables[i].Name
	}
	name = strings.NewReplacer(".", "_", "-", "_", " ", "_").Replace(name)
	unique := name
	taken := func(v admissionv1.Variable) bool { return v.Name == unique }
	for n := 2; slices.Contains(celReserved, unique) || slices.ContainsFunc(w.variables, taken); n++ {
		unique = fmt.Sprint(name, n)
	}
	w.variables = append(w.variables, admissionv1.Variable{Name: unique, Expression: expr})
	return "variables." + unique
}

// previous returns the old value at fields, or null.
func previous(fields path) string {
	if len(fields) == 0 {
		return "dyn(oldObject)"
	}
	return optional("dyn(oldObject)", fields...) + ".orValue(dyn(null))"
}

// changed returns a list that holds the value at fields if it is there and has changed, and else nothing.
func (w *policyWriter) changed(c *check, fields path) string {
	value, old := "dyn(object)", previous(fields)
	if len(fields) > 0 {
		value = optional(value, fields...) + ".orValue(dyn(null))"
	}
	differs := "v != " + old
	if c.members != nil && len(fields) == len(c.at) {
		differs = fmt.Sprintf("(%s == null || %s.exists(k, v[?k] != %[1]s[?k]))", old, celList(c.members, quote))
	}
	return w.variable(describe(fields), "["+value+"].filter(v, v != null && "+differs+")")
}

// elements returns the list of the items, or of the keys, that need checking in
// a changed collection. For an element x it also returns the value to check and
// the text of its path.
func (w *policyWriter) elements(c *check, fields, rest path, changed string) (list, subject, place string) {
	step, collection, name := rest[0], changed+"[0]", fields.String()
	filtered := func(suffix, filter string) string {
		return w.variable(name+suffix, "size("+changed+") == 0 ? [] : "+collection+filter)
	}
	if step == eachItem {
		place = quote(name+"[") + " + string(" + collection + ".indexOf(x)) + ']'"
		if c.rechecked() {
			return filtered("_items", ""), "x", place
		}
		old := w.variable(name+"_old", "["+previous(fields)+"].map(v, type(v) == list ? v : [])")
		return filtered("_new", ".filter(x, !(x in "+old+"[0]))"), "x", place
	}

	subject = "x"
	if step == eachValue {
		subject = collection + "[x]"
	}
	entry, oldEntry := collection+"[k]", optional("dyn(oldObject)", fields...)+"[?k]"
	differs := fmt.Sprintf("%s != null && %[1]s != %s.orValue(dyn(null))", entry, oldEntry)
	if inner, _ := rest[1:].cut(); len(inner) > 0 {
		differs += " && ("
		for i := range inner { // without a schema, the old entry may have a list where a field is selected
			differs += "type(" + optional(oldEntry, inner[:i]...) + ".orValue(dyn(null))) == list || "
		}
		// Lists are compared at a flat cost, however long the strings in them.
		differs += fmt.Sprintf("[%s.orValue(dyn(null))] != [%s.orValue(dyn(null))])", optional(entry, inner...), optional(oldEntry, inner...))
	}
	return filtered("_new", ".filter(k, "+differs+")"), subject, quote(name+"[") + " + " + celShow("x") + " + ']'"
}

// descend returns the condition that leaf holds of all values at rest within v.
func descend(v string, rest path, leaf func(v string) string) string {
	if len(rest) == 0 {
		return leaf(v)
	}
	inner := fmt.Sprint("x", len(rest))
	switch rest[0] {
	case eachItem, eachKey:
		return fmt.Sprintf("%s.all(%s, %s)", v, inner, descend(inner, rest[1:], leaf))
	case eachValue:
		v = fmt.Sprintf("%s.map(k, %[1]s[k])", v)
	default:
		v = "[" + optional(v, rest[0]) + ".orValue(dyn(null))]"
	}
	return fmt.Sprintf("%s.all(%s, %[2]s == null || (%s))", v, inner, descend(inner, rest[1:], leaf))
}

// failure returns the message of c as CEL, with the value of subject if that can be shown.
func failure(c *check, place, subject string) string {
	if subject == "" || c.shape == anything || c.shape&(aString|anInteger) == 0 {
		return place + " + " + quote(": "+c.message)
	}
	value := celShow(subject)
	if c.shape != aString {
		value = fmt.Sprintf("(type(%s) == string ? %s : string(%[1]s))", subject, value)
	}
	if c.secret {
		value = fmt.Sprintf("(%s ? 'the value' : %s)", matches(subject, "["+secretMarks+"]"), value)
	}
	return place + " + ': ' + " + value + " + " + quote(" "+c.message)
}

// celShow returns CEL for the quoted start of a string.
func celShow(v string) string {
	return fmt.Sprintf("strings.quote(size(%s) > %d ? %[1]s.substring(0, %[2]d) + '...' : %[1]s)", v, maxQuoted)
}
