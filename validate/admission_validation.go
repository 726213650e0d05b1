package validate

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

const (
	celObject    = "dyn(object)"
	celOldObject = "dyn(oldObject)"
)

// A validationBuilder writes one check as a validation of an admission policy.
// It is check_run.go in CEL.
//
// A validation ranges over a variable that lists the values which are present
// and have changed, so the check's own condition need not test for either.
type validationBuilder struct {
	*check
	env celEnv

	fields, rest fieldpath.Path // the check's path, cut at its first collection
	oldObject    string         // the old object, or null if everything is to be checked again
	condition    string         // the check's own CEL, once it is written
}

func newValidationBuilder(w *policyWriter, c *check) *validationBuilder {
	b := &validationBuilder{check: c, env: celEnv{defineVariable: w.defineVariable}, oldObject: celOldObject}
	b.fields, b.rest = c.path.CutAtCollection()

	// A change to a dependency inside a list or map changes its element, and needs no test here.
	var unchanged []string
	for _, p := range c.dependencies() {
		if c.sharedDepth(p) <= len(b.fields) {
			unchanged = append(unchanged, fmt.Sprintf("[%s] == [%s]", celexpr.Get(celObject, p...), celexpr.Get(celOldObject, p...)))
		}
	}
	if len(unchanged) > 0 {
		b.oldObject = "(" + strings.Join(unchanged, " && ") + " ? " + celOldObject + " : dyn(null))"
	}
	if sibling := c.siblingPath(); sibling != nil && c.sharedDepth(sibling) <= len(b.fields) {
		b.env.sibling = celexpr.Get(celObject, sibling...)
	}
	return b
}

func (b *validationBuilder) build() admissionv1.Validation {
	switch {
	case b.kind == immutableCheck:
		pair := b.env.constant(b.path.String()+"_versions", "["+celexpr.Get(celObject, b.path...)+", "+celexpr.Get(celOldObject, b.path...)+"]")
		return admissionv1.Validation{Expression: "oldObject == null || " + b.writeCondition(pair)}
	case len(b.rest) == 0:
		return b.forOneValue()
	}
	return b.forCollection()
}

func (b *validationBuilder) writeCondition(v string) string {
	b.condition = b.cel.write(&b.env, v)
	return b.condition
}

func (b *validationBuilder) forOneValue() admissionv1.Validation {
	changed, name := b.changedValue(), "x"
	if b.kind == customCheck {
		name = "self"
	}
	body := b.writeCondition(name)
	if b.kind == customCheck && strings.Contains(body, "//") {
		body += "\n" // ends a comment
	}
	v := admissionv1.Validation{Expression: fmt.Sprintf("%s.all(%s, %s)", changed, name, body)}
	if b.canQuoteValue() {
		v.MessageExpression = firstMessage(changed, b.refusalMessage(celexpr.Quote(describePath(b.fields)), "x"))
	}
	return v
}

func (b *validationBuilder) forCollection() admissionv1.Validation {
	elements, value, pathText := b.changedElements()
	valid := b.allWithin(len(b.fields)+1, value)
	invalid := b.env.constant(b.path.String()+"_invalid", elements+".filter(x, !("+valid+"))")

	inner, deeper := b.rest[1:].CutAtCollection()
	if value = celexpr.Get(value, inner...); len(deeper) > 0 {
		value = "" // the message cannot tell which value of the inner collection is at fault
	}
	if len(b.rest) > 1 {
		pathText += " + " + celexpr.Quote(strings.TrimPrefix(fieldpath.Path{"x"}.With(b.rest[1:]...).String(), "x"))
	}
	return admissionv1.Validation{
		Expression:        "size(" + invalid + ") == 0",
		MessageExpression: firstMessage(invalid, b.refusalMessage(pathText, value)),
	}
}

// changedValue returns a list that holds the value at b.fields if it is present,
// has changed and is subject to the check. Otherwise the list is empty.
func (b *validationBuilder) changedValue() string {
	old := celexpr.Get(b.oldObject, b.fields...)
	tests := []string{"v != null", "v != " + old}
	if b.inputs.watched != nil && len(b.rest) == 0 {
		tests[1] = fmt.Sprintf("(%s == null || %s.exists(k, v[?k] != %[1]s[?k]))", old, celexpr.List(b.inputs.watched, celexpr.Quote))
	}
	for _, cond := range b.inputs.conditions {
		if b.sharedDepth(cond.path) <= len(b.fields) {
			tests = append(tests, cond.cel(celexpr.Get(celObject, cond.path...)))
		}
	}
	return b.env.constant(describePath(b.fields), "["+celexpr.Get(celObject, b.fields...)+"].filter(v, "+strings.Join(tests, " && ")+")")
}

// changedElements returns the list of the items, or of the keys, that need
// checking in the first collection on the path. For an element x of that list,
// it also returns the value to check and the text of its path.
func (b *validationBuilder) changedElements() (elements, value, pathText string) {
	changed, name := b.changedValue(), b.fields.String()
	collection := changed + "[0]"
	define := func(suffix, filter string) string {
		return b.env.constant(name+suffix, "size("+changed+") == 0 ? [] : "+collection+filter)
	}
	if b.rest[0] == fieldpath.EachItem {
		pathText = celexpr.Quote(name+"[") + " + string(" + collection + ".indexOf(x)) + ']'"
		if b.checksOldItems() {
			return define("_items", ""), "x", pathText
		}
		old := b.env.constant(name+"_old", "["+celexpr.Get(b.oldObject, b.fields...)+"].map(v, type(v) == list ? v : [])")
		return define("_new", ".filter(x, !(x in "+old+"[0]))"), "x", pathText
	}

	value = "x"
	if b.rest[0] == fieldpath.EachValue {
		value = collection + "[x]"
	}
	pathText = celexpr.Quote(name+"[") + " + " + celQuoteStart("x") + " + ']'"
	return define("_new", ".filter(k, "+b.entryChanged(collection+"[k]")+")"), value, pathText
}

// entryChanged returns the condition that entry, the map's value for the key k, needs checking.
func (b *validationBuilder) entryChanged(entry string) string {
	oldEntry := celexpr.Optional(b.oldObject, b.fields...) + "[?k]"
	changed := fmt.Sprintf("%s != null && %[1]s != %s.orValue(dyn(null))", entry, oldEntry)
	compared := b.comparedInEntry(len(b.fields))
	if len(compared) == 0 {
		return changed
	}
	var differences []string
	for i := range compared {
		// Without a schema, the old entry may have a list here, and selecting a field of it is an error.
		differences = append(differences, "type("+celexpr.Optional(oldEntry, compared[:i]...)+".orValue(dyn(null))) == list")
	}
	// Lists are compared at a fixed cost, however long the strings in them.
	differences = append(differences, fmt.Sprintf("[%s] != [%s]", celexpr.Get(entry, compared...), celexpr.Get(oldEntry, compared...)))
	return changed + " && (" + strings.Join(differences, " || ") + ")"
}

// allWithin returns the condition that the check passes on every value within v,
// which is depth steps along its path and inside a collection.
func (b *validationBuilder) allWithin(depth int, v string) string {
	if sibling := b.siblingPath(); sibling != nil && b.sharedDepth(sibling) == depth {
		b.env.sibling = celexpr.Get(v, sibling[depth:]...)
	}
	var exempt string
	for _, cond := range b.inputs.conditions {
		if b.sharedDepth(cond.path) == depth {
			exempt += "!(" + cond.cel(celexpr.Get(v, cond.path[depth:]...)) + ") || "
		}
	}
	if depth == len(b.path) {
		return exempt + "(" + b.writeCondition(v) + ")"
	}

	inner := fmt.Sprint("x", len(b.path)-depth)
	valid := b.allWithin(depth+1, inner)
	switch step := b.path[depth]; step {
	case fieldpath.EachItem, fieldpath.EachKey:
		return exempt + fmt.Sprintf("%s.all(%s, %s)", v, inner, valid)
	case fieldpath.EachValue:
		v = fmt.Sprintf("%s.map(k, %[1]s[k])", v)
	default:
		v = "[" + celexpr.Get(v, step) + "]"
	}
	return exempt + fmt.Sprintf("%s.all(%s, %[2]s == null || (%s))", v, inner, valid)
}

// canQuoteValue reports whether the check is for strings or integers, which a message can show.
func (c *check) canQuoteValue() bool {
	return c.types&^(jsonvalue.String|jsonvalue.Integer) == 0
}

// refusalMessage returns the check's message as CEL, with the value unless that is "".
func (b *validationBuilder) refusalMessage(pathText, value string) string {
	message := b.text.message + b.conditionText()
	if value == "" || !b.canQuoteValue() {
		return pathText + " + " + celexpr.Quote(": "+message)
	}
	shown := celQuoteStart(value)
	if b.text.redactValue {
		shown = fmt.Sprintf("(%s ? 'the value' : %s)", celexpr.Matches(value, "["+secretMarks+"]"), shown)
	}
	if b.types != jsonvalue.String {
		shown = fmt.Sprintf("(type(%s) == string ? %s : string(%[1]s))", value, shown)
	}
	return pathText + " + ': ' + " + shown + " + " + celexpr.Quote(" "+message)
}

// firstMessage returns message for the first element x of list, or an empty
// string. Kubernetes 1.31 does not accept the shorter list[?0].optMap(x, message).
func firstMessage(list, message string) string {
	return fmt.Sprintf("size(%s) == 0 ? '' : [%[1]s[0]].map(x, %s)[0]", list, message)
}

// celQuoteStart is [clip] in CEL, with quotes around the result.
func celQuoteStart(v string) string {
	return fmt.Sprintf("strings.quote(size(%s) > %d ? %[1]s.substring(0, %[2]d) + '...' : %[1]s)", v, maxQuoted)
}
