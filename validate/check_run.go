package validate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
)

// runChecks applies checks to the normalized value v, and skips what is
// unchanged from old. admission_cel.go says the same in CEL.
func runChecks(checks []check, v, old any, at location) field.ErrorList {
	errsByCheck := make([]field.ErrorList, len(checks))
	refused := map[valueID]bool{}
	// Custom checks run last, so that they never get a value that a built-in check refuses.
	for _, custom := range []bool{false, true} {
		for i := range checks {
			if c := &checks[i]; (c.kind == customCheck) == custom {
				w := walker{check: c, namespace: at.namespace, sibling: at.sibling, refused: refused}
				errsByCheck[i] = w.run(v, old, at.path)
			}
		}
	}
	return usefulErrors(checks, errsByCheck)
}

// A valueID tells the values of an object apart. A map's key and its value have
// the same actual path, and differ in the declared one.
type valueID struct{ declaredPath, actualPath string }

// usefulErrors drops repeated errors, and those that another error on the same value hides.
func usefulErrors(checks []check, errsByCheck []field.ErrorList) field.ErrorList {
	onlyError := map[valueID]*field.Error{}
	for i, errs := range slices.Backward(errsByCheck) {
		for _, err := range errs {
			if checks[i].text.hidesOtherErrors {
				onlyError[valueID{checks[i].path.String(), err.Field}] = err
			}
		}
	}
	var useful field.ErrorList
	seen := map[string]bool{}
	for i, errs := range errsByCheck {
		for _, err := range errs {
			only := onlyError[valueID{checks[i].path.String(), err.Field}]
			if message := err.Error(); (only == nil || only == err) && !seen[message] {
				seen[message] = true
				useful = append(useful, err)
			}
		}
	}
	return useful
}

// A walker applies one check to each value on its path.
type walker struct {
	*check
	namespace string
	refused   map[valueID]bool // the values that a built-in check has refused
	sibling   any
	errs      field.ErrorList
}

func (w *walker) run(v, old any, at *field.Path) field.ErrorList {
	if w.kind == immutableCheck {
		return checkUnchanged(w.check, v, old, at)
	}
	w.visit(0, v, old, at)
	return w.errs
}

// visit checks the values within v, which is depth steps along the check's path.
func (w *walker) visit(depth int, v, old any, at *field.Path) {
	if v == nil || !w.conditionsHold(depth, v) {
		return
	}
	if sibling := w.siblingPath(); sibling != nil && w.path.SharedDepth(sibling) == depth {
		w.sibling = jsonvalue.Get(v, sibling[depth:]...)
	}
	if w.dependencyChanged(depth, v, old) {
		old = nil
	}
	if depth == len(w.path) {
		if old == nil || !jsonvalue.Equal(w.watchedPart(v), w.watchedPart(old)) {
			w.checkValue(v, at)
		}
		return
	}

	step, want := w.path[depth], jsonvalue.Object
	if step == fieldpath.EachItem {
		want = jsonvalue.List
	}
	if jsonvalue.TypeOf(v) != want && jsonvalue.Equal(v, old) || !w.expectType(want, v, at) {
		return
	}
	switch step {
	case fieldpath.EachItem:
		w.visitItems(depth, v.([]any), old, at)
	case fieldpath.EachKey, fieldpath.EachValue:
		w.visitEntries(depth, v.(map[string]any), old, at)
	default:
		w.visit(depth+1, jsonvalue.Get(v, step), jsonvalue.Get(old, step), at.Child(step))
	}
}

// conditionsHold tests the conditions on the fields of v, the object at depth.
func (w *walker) conditionsHold(depth int, v any) bool {
	for _, cond := range w.inputs.conditions {
		if w.path.SharedDepth(cond.Path) == depth && !cond.Holds(jsonvalue.Get(v, cond.Path[depth:]...)) {
			return false
		}
	}
	return true
}

// dependencyChanged reports a change in a field of v, the object at depth, that the check depends on.
func (w *walker) dependencyChanged(depth int, v, old any) bool {
	for _, p := range w.dependencies() {
		if w.path.SharedDepth(p) == depth && !jsonvalue.Equal(jsonvalue.Get(v, p[depth:]...), jsonvalue.Get(old, p[depth:]...)) {
			return true
		}
	}
	return false
}

func (w *walker) checkValue(v any, at *field.Path) {
	if w.kind == customCheck && len(w.refused) > 0 && w.refused[valueID{w.path.String(), at.String()}] {
		return
	}
	before := len(w.errs)
	if w.expectType(w.types, v, at) {
		w.errs = append(w.errs, w.validate(v, location{at, w.namespace, w.sibling})...)
	}
	if w.kind != customCheck && len(w.errs) > before {
		w.refused[valueID{w.path.String(), at.String()}] = true
	}
}

// visitItems skips the items that the old list had, wherever they have moved.
func (w *walker) visitItems(depth int, items []any, old any, at *field.Path) {
	if jsonvalue.Equal(items, old) {
		return
	}
	known := map[string]bool{}
	if oldItems, _ := old.([]any); !w.checksOldItems() {
		for _, item := range oldItems {
			known[jsonvalue.Key(item)] = true
		}
	}
	for i, item := range items {
		switch {
		case len(known) > 0 && known[jsonvalue.Key(item)]:
		case item == nil:
			w.errs = append(w.errs, field.Required(at.Index(i), "an item must not be null; remove it or give it a value"))
		default:
			w.visit(depth+1, item, nil, at.Index(i))
		}
	}
}

// visitEntries skips the entries in which the compared part has not changed.
func (w *walker) visitEntries(depth int, entries map[string]any, old any, at *field.Path) {
	compared := w.comparedInEntry(depth)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		v, before := entries[key], jsonvalue.Get(old, key)
		part := jsonvalue.Get(v, compared...)
		if jsonvalue.Equal(v, before) || part != nil && jsonvalue.Equal(part, jsonvalue.Get(before, compared...)) {
			continue
		}
		if w.path[depth] == fieldpath.EachKey {
			v = key
		}
		w.visit(depth+1, v, nil, at.Key(text.Safe(key, 100)))
	}
}

// comparedInEntry returns the part of each entry of the map at depth that is
// compared with the old entry: the checked field, or all of the entry if the
// check also reads another of its fields.
func (c *check) comparedInEntry(depth int) fieldpath.Path {
	if slices.ContainsFunc(c.dependencies(), func(p fieldpath.Path) bool { return c.path.SharedDepth(p) > depth }) {
		return nil
	}
	fields, _ := c.path[depth+1:].CutAtCollection()
	return fields
}

// watchedPart returns the part of v whose change has it checked again.
func (w *walker) watchedPart(v any) any {
	if w.inputs.watched == nil || jsonvalue.TypeOf(v) != jsonvalue.Object {
		return v
	}
	part := make([]any, len(w.inputs.watched))
	for i, name := range w.inputs.watched {
		part[i] = jsonvalue.Get(v, name)
	}
	if w.inputs.derived != nil {
		part = append(part, w.inputs.derived(v))
	}
	return part
}

// expectType records an error, and returns false, unless v has one of the wanted types.
func (w *walker) expectType(want jsonvalue.Type, v any, at *field.Path) bool {
	got := jsonvalue.TypeOf(v)
	if got&want != 0 {
		return true
	}
	detail := "must be " + want.String()
	if want == jsonvalue.String && got&(jsonvalue.List|jsonvalue.Object) == 0 {
		detail += "; put it in quotes"
	}
	w.errs = append(w.errs, field.TypeInvalid(at, quotable(v), detail))
	return false
}

// maxQuoted is how many characters of a value a message may quote.
const maxQuoted = 64

// clip returns the part of s that a message may quote.
func clip(s string) string {
	end := 0
	for range maxQuoted {
		_, size := utf8.DecodeRuneInString(s[end:])
		end += size
	}
	if end == len(s) {
		return s
	}
	return s[:end] + "..."
}

// quotable returns what an error may show of a value.
func quotable(v any) any {
	switch v := v.(type) {
	case string:
		return clip(v)
	case int64, float64, bool:
		return v
	}
	return field.OmitValueType{}
}

func (at location) invalid(v any, detail string) field.ErrorList {
	return field.ErrorList{field.Invalid(at.path, quotable(v), detail)}
}

// secretMarks are the characters that start or end the parts of a URL in which
// people put passwords and tokens: the user info, the query and the fragment.
const secretMarks = "@?#"

func mayHoldSecret(v any) bool {
	text, _ := v.(string)
	return strings.ContainsAny(text, secretMarks)
}

// redacted returns c with messages that never show a value that may hold a secret.
func redacted(c check) check {
	validate := c.validate
	c.text.redactValue = true
	c.validate = func(v any, at location) field.ErrorList {
		errs := validate(v, at)
		if mayHoldSecret(v) {
			for _, err := range errs {
				err.BadValue = field.OmitValueType{}
			}
		}
		return errs
	}
	return c
}

// joinNames returns names for a message, on one line and of bounded length.
func joinNames(names []string) string {
	const most = 32
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		if quoted := fmt.Sprintf("%q", clip(name)); name == "" || strings.ContainsAny(quoted, `\ ,`) {
			parts = append(parts, quoted)
		} else {
			parts = append(parts, clip(name))
		}
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}

// checkOneLine reports text that the API server would not take as a message.
func checkOneLine(s string) error {
	if strings.TrimSpace(s) == "" || strings.ContainsAny(s, "\r\n") {
		return errors.New("the description must be one line of text")
	}
	return nil
}
