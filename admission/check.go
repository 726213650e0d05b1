package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// The refusals, in Go and in CEL. None has the value, which may hold a password.
const (
	badFormMessage      = "the form of the value is refused, whatever the policy says: "
	notPermittedMessage = " is not a permitted destination under the policy; use one that is, or ask an administrator to list it"
	notUnderMessage     = " is not a permitted destination for this URL, which is under no listed prefix; use one that is, or ask an administrator to list it"
	noMatchMessage      = "must be text that matches "
	forbiddenMessage    = "must not be set; remove it"
	spellingMessage     = "differs only in case from a key that is checked, and a program may read it in that one's place; correct or remove it"
	notObjectMessage    = "must be an object, not a list, since its fields are checked"
	tooManyMessage      = "has too many items; the limit is "
	immutableMessage    = "cannot be changed after the object is created; create a new object"
)

// A Checker says what the policies of [Generate] would say of a new object,
// without a cluster. It is safe for concurrent use.
type Checker struct {
	policy *netutil.Policy
	opts   Options
	kinds  sync.Map // from groupKind to *kindGuards

	unguarded []audit.Field
}

type groupKind struct{ group, kind string }

// NewChecker returns a Checker. It needs a kind's CRD only for the guess and for
// the defaults, so crds may be empty. With a nil policy, every destination that can
// be read passes. opts may be nil. Neither may change afterwards.
func NewChecker(crds []CRD, policy *netutil.Policy, opts *Options) (*Checker, error) {
	c := &Checker{policy: policy, opts: *cmp.Or(opts, &Options{})}
	kinds, err := guardsOf(crds, &c.opts, true)
	if err == nil && policy != nil {
		err = policy.Validate()
	}
	if err != nil {
		return nil, err
	}
	for _, k := range kinds {
		c.kinds.Store(groupKind{k.crd.definition.Group, k.crd.definition.Kind}, k)
		c.unguarded = append(c.unguarded, k.unguarded()...)
	}
	return c, nil
}

// Unguarded returns the fields of the CRDs that [Result.Unguarded] would name.
func (c *Checker) Unguarded() []audit.Field { return c.unguarded }

// A Value is one destination that an object names, or one refusal of something else.
type Value struct {
	Path    string // such as "spec.triggers[0].metadata.host"
	FoundBy string // "profile", "schema" (the guess of package audit) or "fields"
	Field   *Field // the entry that checked it, not to be changed; nil for ambiguous_key, not_an_object and too_many_items
	Target  string // the host:port that was checked, or "" if there is none

	// Reason is "" if admission accepts it. Otherwise it is the text of a [netutil.Reason],
	// or bad_form, not_under_prefix, no_match, forbidden, ambiguous_key, not_an_object or too_many_items.
	// Message then says it in a sentence, which does not quote the value.
	Reason, Message string
}

// Check returns the destinations and refusals in the guarded fields of object,
// which is decoded JSON. Its namespace is its scope.
func (c *Checker) Check(object map[string]any) []Value {
	k, version := c.kindOf(object)
	w := walker{policy: c.policy, hasCRD: k.crd != nil}
	w.namespace, _ = jsonvalue.Get(object, "metadata", "namespace").(string)
	root := place{value: object}
	if k.crd != nil {
		root.schema = k.crd.definition.Schema(version)
	}
	w.visit(&k.root, root)
	return w.values
}

// Names reports whether the field of object at path is guarded or ignored. A step
// of path is the name of a field, the key of a map, or "[]" for an item of a list.
func (c *Checker) Names(object map[string]any, path []string) bool {
	k, _ := c.kindOf(object)
	return k.root.names(path)
}

func (c *Checker) kindOf(object map[string]any) (k *kindGuards, version string) {
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	group, version, hasGroup := strings.Cut(apiVersion, "/")
	if !hasGroup {
		group = ""
	}
	return c.kind(group, kind), version
}

func (c *Checker) kind(group, kind string) *kindGuards {
	known, ok := c.kinds.Load(groupKind{group, kind})
	if !ok {
		known, _ = c.kinds.LoadOrStore(groupKind{group, kind}, newKindGuards(group, kind, nil, &c.opts, nil))
	}
	return known.(*kindGuards)
}

// A place is a value in an object.
type place struct {
	value  any
	schema crdschema.Node // nil if it is not known

	// How it is reached from the place before it.
	step  string
	key   string // if step is EachValue or EachKey
	index int    // if step is EachItem
}

// child returns the field name of p, with its default, which the API server applies before admission.
func (p place) child(name string) place {
	object, _ := p.value.(map[string]any)
	child := place{value: object[name], schema: p.schema.Child(name), step: name}
	if child.value == nil && object != nil {
		child.value = child.schema["default"]
	}
	return child
}

// A walker applies the guards to one object.
type walker struct {
	policy    *netutil.Policy
	namespace string
	hasCRD    bool

	places []place // from the object to the current value
	values []Value
}

func (w *walker) visit(n *pathNode, at place) {
	if at.value == nil {
		return
	}
	w.places = append(w.places, at)
	for _, g := range n.guards {
		if !slices.ContainsFunc(g.conditions, func(c admissionpolicy.Condition) bool { return !c.Holds(w.read(g, c.Path)) }) {
			w.check(g, at.value)
		}
	}
	for _, step := range n.steps {
		switch child := n.children[step]; step {
		case fieldpath.EachItem:
			items, isList := at.value.([]any)
			if !isList {
				items = []any{at.value} // as a lenient decoder reads it
			}
			for i, item := range items {
				w.visit(child, place{value: item, schema: at.schema.Child(step), step: step, index: i})
			}
		case fieldpath.EachKey:
			object, _ := at.value.(map[string]any)
			if admissionpolicy.HasCaseVariant(object, child.guards[0].names) {
				for _, key := range slices.Sorted(maps.Keys(object)) {
					w.visit(child, place{value: key, step: step, key: key})
				}
			}
		case fieldpath.EachValue:
			object, _ := at.value.(map[string]any)
			for _, key := range slices.Sorted(maps.Keys(object)) {
				w.visit(child, place{value: object[key], schema: at.schema.Child(step), step: step, key: key})
			}
		default:
			w.visit(child, w.field(at, step, child.guards))
		}
	}
	w.places = w.places[:len(w.places)-1]
}

// field returns the field name of at. Without the CRD, its guards may know its default.
func (w *walker) field(at place, name string, guards []*guard) place {
	field := at.child(name)
	for _, g := range guards {
		if field.value == nil && g.Default != "" && !w.hasCRD && jsonvalue.TypeOf(at.value) == jsonvalue.Object {
			field.value = g.Default
		}
	}
	return field
}

// read returns another field that g reads. Within a list, it is that of the current item.
func (w *walker) read(g *guard, path fieldpath.Path) any {
	if path == nil {
		return nil
	}
	depth := g.path.SharedDepth(path)
	at := w.places[depth]
	for _, name := range path[depth:] {
		at = at.child(name)
	}
	return at.value
}

func (w *walker) check(g *guard, value any) {
	written, isString := value.(string)
	list, isList := value.([]any)
	switch {
	case g.needsString() && isList && !w.hasCRD: // only the CRD would have said so
		for i, item := range list {
			if item != nil {
				w.places = append(w.places, place{step: fieldpath.EachItem, index: i})
				w.check(g, item)
				w.places = w.places[:len(w.places)-1]
			}
		}
	case isString && (written == "" && g.emptyPasses || g.pattern != nil && g.pattern.MatchString(written)):
	case g.test == testDestination && !isString:
		w.add(g, "", "bad_form", badFormMessage+"must be a string; put it in quotes")
	case g.test == testDestination:
		w.checkDestination(g, written)
	case g.test == testPattern:
		w.add(g, "", "no_match", noMatchMessage+g.pattern.String())
	case g.test == testForbidden && !jsonvalue.IsEmpty(value):
		w.add(g, "", "forbidden", forbiddenMessage)
	case g.test == testSpelling && admissionpolicy.IsCaseVariant(written, g.names):
		w.add(g, "", "ambiguous_key", spellingMessage)
	case g.test == testShape && len(list) > 0:
		w.add(g, "", "not_an_object", notObjectMessage)
	case g.test == testSize:
		if object, _ := value.(map[string]any); len(list)+len(object) > g.limit {
			w.add(g, "", "too_many_items", fmt.Sprint(tooManyMessage, g.limit))
		}
	}
}

func (w *walker) checkDestination(g *guard, written string) {
	port, _ := jsonvalue.Normalize(w.read(g, g.portPath)) // what has no JSON form is no port
	destinations, err := g.syntaxWithPort().Parse(written, port)
	if err != nil {
		w.add(g, "", "bad_form", badFormMessage+err.Error())
	}
	for _, d := range destinations {
		target := d.Target.String()
		switch reason := destination.Refusal(w.policy, w.namespace, target); {
		case reason != "":
			w.add(g, target, reason, target+notPermittedMessage)
		case g.prefixes != nil && !g.prefixes.Permits(d):
			w.add(g, target, "not_under_prefix", target+notUnderMessage)
		default:
			w.add(g, target, "", "")
		}
	}
}

func (w *walker) add(g *guard, target, reason, message string) {
	var path strings.Builder
	for _, at := range w.places[1:] {
		switch at.step {
		case fieldpath.EachItem:
			path.WriteString("[" + strconv.Itoa(at.index) + "]")
		case fieldpath.EachKey, fieldpath.EachValue:
			path.WriteString("[" + text.Quote(at.key) + "]")
		default:
			path.WriteString(fieldpath.Path{at.step}.Suffix())
		}
	}
	v := Value{Path: strings.TrimPrefix(path.String(), "."), FoundBy: g.foundBy, Target: target, Reason: reason, Message: message}
	if g.Path != "" {
		v.Field = &g.Field
	}
	w.values = append(w.values, v)
}
