package validate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// A policyWriter turns checks into the variables and validations of an admission policy.
type policyWriter struct {
	admissionpolicy.Policy
	resource   *Resource
	ignoreCost bool
	cost       int
}

var errNoValidation = errors.New("no rule can be checked at admission")

func (w *policyWriter) write() error {
	var errs []error
	for i := range w.resource.checks {
		if c := &w.resource.checks[i]; c.cel.write != nil {
			errs = append(errs, w.add(c, !w.ignoreCost))
		}
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return err
	case len(w.Validations) == 0:
		return errNoValidation
	case w.cost > maxTotalCost:
		return fmt.Errorf("the rules together %w; lower the largest Length and MaxItems", ErrCostLimit)
	}
	return nil
}

// writeSpellings adds the spelling checks that the API server does not make
// needless by pruning unknown keys. root is nil for a built-in kind.
func (w *policyWriter) writeSpellings(root crdschema.Node) error {
	var errs []error
	for i := range w.resource.spellings {
		if c := &w.resource.spellings[i]; root.KeepsUnknownKeys(c.path) {
			errs = append(errs, w.add(c, false)) // no rule need limit the number of keys
		}
	}
	return errors.Join(errs...)
}

// add adds the validation for c.
func (w *policyWriter) add(c *check, countCost bool) error {
	firstVariable := len(w.Variables)
	b := newValidationBuilder(w, c)
	v := b.build()
	if b.env.err != nil {
		return fmt.Errorf("%s: %w", c.path, b.env.err)
	}
	if b.condition == "true" {
		w.Variables = w.Variables[:firstVariable]
		return nil
	}
	v.Message = describePath(c.path) + ": " + c.text.message + c.conditionText()
	v.Reason = new(metav1.StatusReasonInvalid)

	longest := max(utf8.RuneCountInString(v.Expression), utf8.RuneCountInString(v.MessageExpression))
	for _, variable := range w.Variables[firstVariable:] {
		longest = max(longest, len(variable.Expression))
	}
	if longest > celexpr.MaxLength {
		return fmt.Errorf("%s: %w", c.path, errTooLarge(c.text.summary))
	}
	w.Validations = append(w.Validations, v)

	if !countCost {
		return nil
	}
	cost, err := w.resource.worstCost(c, b.condition)
	w.cost += 2 * cost // the API server evaluates the message even when the value is valid
	return err
}

func errTooLarge(summary string) error {
	return fmt.Errorf("the list behind %q is too large for CEL, which takes %d characters; shorten it, or enforce it at run time only", summary, celexpr.MaxLength)
}

func describePath(p fieldpath.Path) string { return cmp.Or(p.String(), "the object") }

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
	b := &validationBuilder{check: c, env: celEnv{defineVariable: w.Define}, oldObject: admissionpolicy.OldObject}
	b.fields, b.rest = c.path.CutAtCollection()

	// A change to a dependency inside a list or map changes its element, and needs no test here.
	var unchanged []string
	for _, p := range c.dependencies() {
		if c.path.SharedDepth(p) <= len(b.fields) {
			unchanged = append(unchanged, fmt.Sprintf("[%s] == [%s]", celexpr.Get(admissionpolicy.Object, p...), celexpr.Get(admissionpolicy.OldObject, p...)))
		}
	}
	if len(unchanged) > 0 {
		b.oldObject = "(" + strings.Join(unchanged, " && ") + " ? " + admissionpolicy.OldObject + " : dyn(null))"
	}
	if sibling := c.siblingPath(); sibling != nil && c.path.SharedDepth(sibling) <= len(b.fields) {
		b.env.sibling = celexpr.Get(admissionpolicy.Object, sibling...)
	}
	return b
}

func (b *validationBuilder) build() admissionv1.Validation {
	switch {
	case b.kind == immutableCheck:
		pair := b.env.constant(b.path.String()+"_versions", "["+celexpr.Get(admissionpolicy.Object, b.path...)+", "+celexpr.Get(admissionpolicy.OldObject, b.path...)+"]")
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
		pathText += " + " + celexpr.Quote(b.rest[1:].Suffix())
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
		if b.path.SharedDepth(cond.Path) <= len(b.fields) {
			tests = append(tests, cond.CEL(celexpr.Get(admissionpolicy.Object, cond.Path...)))
		}
	}
	return b.env.constant(describePath(b.fields), "["+celexpr.Get(admissionpolicy.Object, b.fields...)+"].filter(v, "+strings.Join(tests, " && ")+")")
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
	if sibling := b.siblingPath(); sibling != nil && b.path.SharedDepth(sibling) == depth {
		b.env.sibling = celexpr.Get(v, sibling[depth:]...)
	}
	var exempt string
	for _, cond := range b.inputs.conditions {
		if b.path.SharedDepth(cond.Path) == depth {
			exempt += "!(" + cond.CEL(celexpr.Get(v, cond.Path[depth:]...)) + ") || "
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
