package validate

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/text"
)

// run applies checks to the plain value v, and leaves alone what old had too.
// policy.go says the same in CEL.
func run(checks []check, v, old any, s site) field.ErrorList {
	found := make([]field.ErrorList, len(checks))
	refused := map[place]bool{}
	for _, foreign := range []bool{false, true} {
		for i := range checks {
			if checks[i].foreign == foreign {
				w := walk{check: &checks[i], namespace: s.namespace, refused: refused}
				w.visit(checks[i].at, v, old, s.path)
				found[i] = w.errs
			}
		}
	}

	settled := map[place]*field.Error{}
	for i, errs := range slices.Backward(found) {
		for _, err := range errs {
			if checks[i].first {
				settled[place{checks[i].at.String(), err.Field}] = err
			}
		}
	}
	var all field.ErrorList
	seen := map[string]bool{}
	for i, errs := range found {
		for _, err := range errs {
			only := settled[place{checks[i].at.String(), err.Field}]
			if message := err.Error(); (only == nil || only == err) && !seen[message] {
				seen[message] = true
				all = append(all, err)
			}
		}
	}
	return all
}

// A place is a value's path as declared and as it is. A key and its value differ only in the first.
type place struct{ declared, actual string }

// A walk applies one check to the values on its path.
type walk struct {
	*check
	namespace string
	refused   map[place]bool // by a built-in check; the caller's function need not expect such a value
	errs      field.ErrorList
}

func (w *walk) visit(rest path, v, old any, at *field.Path) {
	if v == nil || len(rest) == 0 && old != nil && equal(w.read(v), w.read(old)) {
		return
	}
	if len(rest) == 0 {
		w.judge(v, at)
		return
	}

	want := anObject
	if rest[0] == eachItem {
		want = aList
	}
	if shapeOf(v) != want && equal(v, old) || !w.expect(want, v, at) {
		return
	}
	switch rest[0] {
	case eachItem:
		w.visitItems(rest[1:], v.([]any), old, at)
	case eachKey, eachValue:
		w.visitEntries(rest, v.(map[string]any), old, at)
	default:
		w.visit(rest[1:], member(v, rest[0]), member(old, rest[0]), at.Child(rest[0]))
	}
}

func (w *walk) judge(v any, at *field.Path) {
	if w.foreign && len(w.refused) > 0 && w.refused[place{w.at.String(), at.String()}] {
		return
	}
	before := len(w.errs)
	if w.expect(w.shape, v, at) {
		w.errs = append(w.errs, w.test(v, site{at, w.namespace})...)
	}
	if !w.foreign && len(w.errs) > before {
		w.refused[place{w.at.String(), at.String()}] = true
	}
}

// visitItems skips the items that the old list had, wherever they have moved.
func (w *walk) visitItems(rest path, items []any, old any, at *field.Path) {
	if equal(items, old) {
		return
	}
	known := map[string]bool{}
	if oldItems, _ := old.([]any); !w.rechecked() {
		for _, item := range oldItems {
			known[identity(item)] = true
		}
	}
	for i, item := range items {
		switch {
		case len(known) > 0 && known[identity(item)]:
		case item == nil:
			w.errs = append(w.errs, field.Required(at.Index(i), "an item must not be null; remove it or give it a value"))
		default:
			w.visit(rest, item, nil, at.Index(i))
		}
	}
}

// visitEntries skips the entries that the old map had with the same value, or
// with the same value in the field that rest leads to.
func (w *walk) visitEntries(rest path, entries map[string]any, old any, at *field.Path) {
	inner, _ := rest[1:].cut()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		v, before := entries[key], member(old, key)
		if part := member(v, inner...); equal(v, before) || part != nil && equal(part, member(before, inner...)) {
			continue
		}
		if rest[0] == eachKey {
			v = key
		}
		w.visit(rest[1:], v, nil, at.Key(text.Safe(key, 100)))
	}
}

// read returns the part of v that the check reads.
func (w *walk) read(v any) any {
	if w.members == nil || shapeOf(v) != anObject {
		return v
	}
	part := make([]any, len(w.members))
	for i, name := range w.members {
		part[i] = member(v, name)
	}
	if w.alsoReads != nil {
		part = append(part, w.alsoReads(v))
	}
	return part
}

func (w *walk) expect(want shape, v any, at *field.Path) bool {
	if shapeOf(v)&want != 0 {
		return true
	}
	detail := "must be " + want.String()
	if want == aString && shapeOf(v)&(aList|anObject) == 0 {
		detail += "; put it in quotes"
	}
	w.errs = append(w.errs, field.TypeInvalid(at, shown(v), detail))
	return false
}
