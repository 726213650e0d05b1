package admission

// This file is check.go in CEL, and adds what only an update needs.
//
// The long expression that reads a destination and looks it up in the policy is
// written once for all fields of one form. So the policy first collects their values,
// from the object and from the old object alike, each as a triple such as
//
//	['spec.triggers[#2].metadata.host', 'db.example.com', '5432']
//
// The third element is the argument of the test; for a destination, its port field.
// Kubernetes 1.31 cannot flatten a list, so the triples stay in nested lists, with one
// level for each list or map on their path, all padded to the same depth. The
// index at level 2 replaces "#2" once a triple is refused.
//
// A value passes untested if the old object had it with the same argument. Before a
// destination is refused, its host and port are also looked for in the old object.

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/policytable"
)

// guardsPerVariable limits an expression that collects values. The time to compile
// one grows with the square of its length, and each has a cost limit of its own.
const guardsPerVariable = 40

// A policyWriter writes the variables and validations of one kind.
type policyWriter struct {
	admissionpolicy.Policy
	crd   *CRD
	table *policytable.Table
	help  string // what ends each message
	depth int    // the most lists and maps on one path
}

// A group is the guards that one expression tests.
type group struct {
	name   string
	guards []*guard
	values string // their triples in the object
	old    string // the value and argument of those in the old object
}

var groupNames = map[test]string{
	testDestination: "destinations", testPattern: "patterns", testForbidden: "forbidden", testSpelling: "keys", testSize: "lists", testShape: "objects",
}

func (w *policyWriter) write(guards []*guard) error {
	var groups []*group
	byKey := map[string]*group{}
	for _, g := range guards {
		w.depth = max(w.depth, countCollections(g.path))
		for _, path := range g.readPaths() {
			if !fieldpath.IsCollection(path[0]) {
				w.Roots = admissionpolicy.AddRoot(w.Roots, path)
			}
		}
		if g.Immutable {
			w.writeImmutable(g)
		}
		if g.test == testNothing {
			continue
		}
		key := fmt.Sprint(g.test, g.syntax, g.Prefixes)
		if byKey[key] == nil {
			byKey[key] = &group{name: groupNames[g.test]}
			groups = append(groups, byKey[key])
		}
		byKey[key].guards = append(byKey[key].guards, g)
	}

	var oldTargets []string
	for _, gr := range groups {
		w.collect(gr)
		if gr.guards[0].test == testDestination {
			oldTargets = append(oldTargets, w.oldTargets(gr))
		}
	}
	for _, gr := range groups {
		w.writeValidation(gr, strings.Join(oldTargets, " + "))
	}
	if slices.ContainsFunc(w.Variables, func(v admissionv1.Variable) bool { return len(v.Expression) > celexpr.MaxLength }) {
		return errTooLarge
	}
	return nil
}

var errTooLarge = fmt.Errorf("a list is too large for CEL, which takes %d characters; shorten it, for example with wildcards", celexpr.MaxLength)

func countCollections(path fieldpath.Path) (n int) {
	for _, step := range path {
		if fieldpath.IsCollection(step) {
			n++
		}
	}
	return n
}

func (w *policyWriter) writeImmutable(g *guard) {
	now, before := w.get(admissionpolicy.Object, g.path, 0), w.get(admissionpolicy.OldObject, g.path, 0)
	w.Validations = append(w.Validations, admissionv1.Validation{
		// Lists are compared at a fixed cost, however long the strings in them.
		Expression: fmt.Sprintf("oldObject == null || [%s] == [%s] || [%[1]s, %[2]s].all(v, %s)", now, before, celexpr.IsEmpty("v")),
		Message:    g.path.String() + ": " + immutableMessage + w.help,
		Reason:     new(metav1.StatusReasonInvalid),
	})
}

// collect defines the variables for gr.values and gr.old.
func (w *policyWriter) collect(gr *group) {
	var now, before []string
	for guards := range slices.Chunk(gr.guards, guardsPerVariable) {
		// The guards that are inside the same lists and maps share the loops over them.
		var holders []fieldpath.Path
		byHolder := map[string][]*guard{}
		for _, g := range guards {
			holder := g.path[:holderDepth(g.path)]
			if byHolder[holder.String()] == nil {
				holders = append(holders, holder)
			}
			byHolder[holder.String()] = append(byHolder[holder.String()], g)
		}
		lists := celexpr.List(holders, func(holder fieldpath.Path) string {
			padding := w.depth - countCollections(holder)
			return "dyn(" + strings.Repeat("[", padding) + w.loops(holder, 0, w.triples(byHolder[holder.String()])) + strings.Repeat("]", padding) + ")"
		})
		both := w.Define(gr.name, fmt.Sprintf("[%s, %s].map(x0, %s)", admissionpolicy.Object, admissionpolicy.OldObject, lists))
		now, before = append(now, both+"[0]"), append(before, both+"[1]")
	}
	gr.values = "(" + strings.Join(now, " + ") + ")"

	// Without its empty lists, the old object is quicker to search.
	old := "[l[1], l[2]]"
	for level, item := w.depth+1, "l"; level >= 0; level-- {
		list := fmt.Sprint("o", level)
		if level == 0 {
			list = "(" + strings.Join(before, " + ") + ")"
		}
		if old = fmt.Sprintf("%s.map(%s, %s)", list, item, old); level <= w.depth {
			old += ".filter(o, size(o) > 0)"
		}
		item = list
	}
	gr.old = w.Define("old_"+gr.name, old)
}

// oldTargets returns the list of the hosts and ports that gr finds in the old object.
func (w *policyWriter) oldTargets(gr *group) string {
	targets := gr.guards[0].syntax.CEL(w.Define, "value", gr.portField("l[1]"), celTarget, "''")
	targets = "type(l[0]) != string ? '' : " + celexpr.Bind("value", "string(l[0])", "("+targets+").join(' ')")
	targets = fmt.Sprintf("o%d.map(l, %s).join(' ')", w.depth+1, targets)
	for level := w.depth; level > 0; level-- {
		targets = fmt.Sprintf("o%d.map(o%d, %s).join(' ')", level, level+1, targets)
	}
	return w.Define("old_targets", fmt.Sprintf("%s.map(o1, %s).join(' ').split(' ')", gr.old, targets))
}

// celTarget is the host:port of the variables that [destination.Form.CEL] binds.
const celTarget = "(host.contains(':') ? '[' + host + ']' : host) + ':' + string(port)"

// portField returns argument if a guard of gr has a port field, and otherwise "".
func (gr *group) portField(argument string) string {
	if slices.ContainsFunc(gr.guards, func(g *guard) bool { return g.portPath != nil }) {
		return argument
	}
	return ""
}

// holderDepth returns the number of steps of path up to and including its last list or map.
func holderDepth(path fieldpath.Path) int {
	depth := len(path)
	for depth > 0 && !fieldpath.IsCollection(path[depth-1]) {
		depth--
	}
	return depth
}

// loops returns body within a loop over each list and map of holder after the step from.
// In loop N, xN is the item of a list; kN is the key of a map, and mN the map.
func (w *policyWriter) loops(holder fieldpath.Path, from int, body string) string {
	fields, rest := holder[from:].CutAtCollection()
	if len(rest) == 0 {
		return body
	}
	at := holder[:from+len(fields)]
	n, body := countCollections(at)+1, w.loops(holder, len(at)+1, body)
	switch {
	case rest[0] != fieldpath.EachItem:
		return celexpr.Bind(fmt.Sprint("m", n), asMap(w.read(at)), fmt.Sprintf("m%d.map(k%[1]d, %s)", n, body))
	case len(fields) == 0 || w.mayBe(at, jsonvalue.Any&^jsonvalue.List):
		return fmt.Sprintf("%s.map(x%d, %s)", celexpr.Bind("v", w.read(at), "type(v) == list ? v : [v]"), n, body)
	}
	return fmt.Sprintf("%s.orValue([]).map(x%d, %s)", strings.TrimSuffix(w.read(at), celexpr.OrNull), n, body)
}

func asMap(v string) string { return celexpr.Bind("v", v, "type(v) == map ? v : {}") }

// read returns the value at path, or null, within the loops over the lists and maps on it.
func (w *policyWriter) read(path fieldpath.Path) string {
	depth, n := holderDepth(path), countCollections(path)
	switch {
	case depth == 0 || path[depth-1] == fieldpath.EachItem:
		return w.get(fmt.Sprint("x", n), path, depth)
	case path[depth-1] == fieldpath.EachKey:
		return fmt.Sprintf("dyn([dyn(k%d), m%[1]d[k%[1]d]])", n) // with its value, so that an old key cannot get a new one
	}
	return w.get(fmt.Sprintf("m%d[k%[1]d]", n), path, depth)
}

// get returns the value at path, or null, given v, the value at its first depth steps.
func (w *policyWriter) get(v string, path fieldpath.Path, depth int) string {
	for i := max(depth, 1); i < len(path); i++ {
		if w.mayBe(path[:i], jsonvalue.List) { // selecting a field of a list is an error
			v, depth = asMap(celexpr.Get(v, path[depth:i]...)), i
		}
	}
	return celexpr.Get(v, path[depth:]...)
}

// mayBe reports whether the value at path can have one of types in some version. Null counts as any type.
func (w *policyWriter) mayBe(path fieldpath.Path, types jsonvalue.Type) bool {
	return !crdschema.IsStandardField(path) && slices.ContainsFunc(w.crd.served, func(v crdschema.Version) bool {
		node, missing := v.Schema.Resolve(path)
		return missing == nil && (node.Type()&types != 0 || node["nullable"] == true)
	})
}

// triples returns the list of those triples of guards that have a value to test.
func (w *policyWriter) triples(guards []*guard) string {
	var lists []string
	for _, emptyPasses := range []bool{true, false} {
		isSet := map[bool]string{true: "l[1] != null && l[1] != ''", false: "l[1] != null"}[emptyPasses]
		if some := slices.DeleteFunc(slices.Clone(guards), func(g *guard) bool { return g.emptyPasses != emptyPasses }); len(some) > 0 {
			lists = append(lists, celexpr.List(some, w.triple)+".filter(l, "+isSet+")")
		}
	}
	return strings.Join(lists, " + ")
}

func (w *policyWriter) triple(g *guard) string {
	value, argument := w.read(g.path), "dyn(null)"
	switch {
	case g.portPath != nil:
		argument = w.read(g.portPath)
	case g.test == testPattern:
		argument = "dyn(" + celexpr.Quote(g.pattern.String()) + ")"
	case g.test == testForbidden || g.test == testShape: // so that a value of the old object excuses only its own field
		argument = "dyn(" + celexpr.Quote(g.path.String()) + ")"
	case g.test == testSpelling:
		argument = "dyn(" + celexpr.Quote(admissionpolicy.NamesPattern(g.names)) + ")"
	case g.test == testSize:
		argument = fmt.Sprintf("dyn(%d)", g.limit)
	}
	if g.test == testDestination && g.pattern != nil {
		value = celexpr.Bind("v", value, "type(v) == string && "+celexpr.Matches("v", g.pattern.String())+" ? dyn(null) : v")
	}
	if g.test == testShape {
		value = celexpr.Bind("v", value, "type(v) == list ? v : dyn(null)")
	}
	for _, c := range g.conditions {
		value = fmt.Sprintf("(%s ? %s : dyn(null))", c.CEL(w.read(c.Path)), value)
	}
	return fmt.Sprintf("[dyn(%s), %s, %s]", w.pathText(g.path), value, argument)
}

// pathText returns the path for a message, with the keys of its maps, and the levels of its lists.
func (w *policyWriter) pathText(path fieldpath.Path) string {
	var expr, text string
	padding := w.depth - countCollections(path)
	for i, step := range path {
		switch n := countCollections(path[:i+1]); {
		case step == fieldpath.EachItem:
			text += fmt.Sprintf("[#%d]", padding+n)
		case fieldpath.IsCollection(step):
			expr, text = fmt.Sprintf("%s%s + strings.quote(k%d) + ", expr, celexpr.Quote(text+"["), n), "]"
		case i == 0:
			text = step
		default:
			text += path[i : i+1].Suffix()
		}
	}
	return expr + celexpr.Quote(text)
}

// writeValidation adds the validation of gr, whose message is that of the first triple that is refused.
func (w *policyWriter) writeValidation(gr *group, oldTargets string) {
	refusal := w.refusal(gr, oldTargets)
	refusal = fmt.Sprintf("%s ? '' : %s", w.wasIn(gr.old), celexpr.Bind("s", refusal, "s == '' ? '' : l[0] + ': ' + s"))
	refusal = first(fmt.Sprintf("t%d.map(l, %s)", w.depth+1, refusal))
	for level := w.depth; level > 0; level-- {
		withIndex := fmt.Sprintf("s == '' ? '' : s.replace('[#%d]', '[' + string(r.indexOf(s)) + ']')", level)
		refusal = celexpr.Bind("r", fmt.Sprintf("t%d.map(t%d, size(t%[2]d) == 0 ? '' : %s)", level, level+1, refusal), celexpr.Bind("s", first("r"), withIndex))
	}
	refusal = first(fmt.Sprintf("%s.map(t1, size(t1) == 0 ? '' : %s)", gr.values, refusal))

	// However large the object is, its finalizer can be removed. The keys at its top are outside the Roots.
	if !slices.ContainsFunc(gr.guards, func(g *guard) bool { return fieldpath.IsCollection(g.path[0]) }) {
		refusal = w.Define("unchanged", w.Unchanged()) + " ? '' : " + refusal
	}
	refusal = w.Define("refusal_of_"+gr.name, refusal)
	w.Validations = append(w.Validations, admissionv1.Validation{
		Expression:        refusal + " == ''",
		MessageExpression: "string(" + refusal + ") + " + celexpr.Quote(w.help),
		Message:           "a field that can name a destination is refused" + w.help,
		Reason:            new(metav1.StatusReasonInvalid),
	})
}

// first returns the first string of a list that is not empty, or else "".
func first(list string) string { return "(" + list + ".filter(s, s != '') + [''])[0]" }

// wasIn returns the condition that old has the value and the argument of the triple l.
func (w *policyWriter) wasIn(old string) string {
	condition := fmt.Sprintf("key in o%d", w.depth+1)
	for level := w.depth; level > 0; level-- {
		condition = fmt.Sprintf("o%d.exists(o%d, %s)", level, level+1, condition)
		if level == w.depth { // finds an item of a list of strings at a fraction of the cost
			condition = fmt.Sprintf("[key] in o%d || %s", level, condition)
		}
	}
	return "oldObject != null && " + celexpr.Let("key", "[l[1], l[2]]", old+".exists(o1, "+condition+")")
}

// refusal returns why the triple l of gr is refused, or "". oldTargets are those of all groups.
func (w *policyWriter) refusal(gr *group, oldTargets string) string {
	g := gr.guards[0]
	switch g.test {
	case testPattern:
		return "type(l[1]) == string && l[1].matches(l[2]) ? '' : " + celexpr.Quote(noMatchMessage) + " + l[2]"
	case testForbidden:
		return celexpr.IsEmpty("l[1]") + " ? '' : " + celexpr.Quote(forbiddenMessage)
	case testSpelling:
		return admissionpolicy.CELIsCaseVariant("l[1][0]", "l[2]") + " ? " + celexpr.Quote(spellingMessage) + " : ''"
	case testShape:
		return "size(l[1]) == 0 ? '' : " + celexpr.Quote(notObjectMessage)
	case testSize:
		return "type(l[1]) in [dyn(list), dyn(map)] && size(l[1]) > l[2] ? " + celexpr.Quote(tooManyMessage) + " + string(l[2]) : ''"
	}

	const target = celTarget + " + "
	permitted := fmt.Sprintf("%s || oldObject != null && %s in (%s)", w.table.Permits(w.Define("policy", w.table.Literal())), celTarget, oldTargets)
	valid := "''"
	if g.prefixes != nil {
		valid = fmt.Sprintf("(%s ? '' : %s)", g.prefixes.CEL(w.Define), target+celexpr.Quote(notUnderMessage))
	}
	valid = fmt.Sprintf("%s ? %s : %s", permitted, valid, target+celexpr.Quote(notPermittedMessage))

	badForm, portField := badFormMessage+"must be "+g.syntax.Describe()+", with a host that every client reads alike", gr.portField("l[2]")
	if portField != "" {
		badForm += ", and a port field beside it must be from 1 to 65535"
	}
	invalid := w.Define("bad_form", celexpr.Quote(badForm+"; dialfence explain says more"))
	return fmt.Sprintf("type(l[1]) != string ? %s : %s", invalid,
		celexpr.Bind("value", "string(l[1])", first("("+g.syntax.CEL(w.Define, "value", portField, valid, invalid)+")")))
}
