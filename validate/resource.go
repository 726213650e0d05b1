package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/text"
)

// A Kind names one version of a resource.
type Kind struct {
	Group   string // "ntn.example.com"; empty for the core group
	Version string // "v1alpha1"
	Kind    string // "NTNCellConfig"
	Plural  string // "ntncellconfigs"
}

func (k Kind) check() error {
	var errs []error
	for _, part := range [][2]string{{"Version", k.Version}, {"Kind", lowerASCII(k.Kind)}, {"Plural", k.Plural}} {
		if len(validation.IsDNS1035Label(part[1])) > 0 {
			errs = append(errs, fmt.Errorf("the field Kind.%s is %s; write it as the CRD does", part[0], text.Quote(part[1])))
		}
	}
	if k.Group != "" && len(validation.IsDNS1123Subdomain(k.Group)) > 0 {
		errs = append(errs, fmt.Errorf("the field Kind.Group is %s; write it as the CRD does", text.Quote(k.Group)))
	}
	return errors.Join(errs...)
}

// A Declaration is what a [Resource] knows about one field. [Field] and
// [Status] make one.
type Declaration struct {
	path    string
	rule    Rule
	flowsTo string

	status    bool
	treatment string
	risk      Risk

	at path // path, parsed by Declare
}

// Field declares the rules of the field at path, which is written with the
// names of JSON: "spec.schedule.timezone". "[]" stands for each item of a list
// and "{}" for each value of a map, as in "spec.backends[].url". Of an object's
// metadata, the name, labels and annotations can have rules.
//
// A path may be declared more than once; its rules add up.
func Field(path string, rules ...Rule) Declaration {
	return Declaration{path: path, rule: All(rules...)}
}

// FlowsTo says, for the page, where the controller puts the value. It also
// holds for the fields inside this one that do not say otherwise.
func (d Declaration) FlowsTo(sink string) Declaration {
	d.flowsTo = sink
	return d
}

// A Risk is the harm that someone could do by forging a status field.
type Risk string

// The risks of a status field.
const (
	RiskNone   Risk = "none"   // nothing reads it back
	RiskLow    Risk = "low"    // it misleads whoever reads it, but the controller does not act on it
	RiskMedium Risk = "medium" // the controller acts on it, within this one object's reach
	RiskHigh   Risk = "high"   // the controller acts on it, beyond this object
)

var risks = []Risk{RiskNone, RiskLow, RiskMedium, RiskHigh}

// Status declares how the controller treats a status field, with all that is
// inside it. Whoever may patch the status controls the field, so the safe
// treatment is to write it and never to act on it.
func Status(path, treatment string, risk Risk) Declaration {
	return Declaration{path: path, status: true, treatment: treatment, risk: risk}
}

// A Resource holds the rules of one kind of object. It is immutable, and safe
// for concurrent use.
type Resource struct {
	kind         Kind
	declarations []Declaration
	checks       []check // with paths from the root of the object
	roots        []path  // the parts of an object that the checks read
}

// Declare makes a Resource. It reports all bad paths and bad rules together.
func Declare(kind Kind, fields ...Declaration) (*Resource, error) {
	r := &Resource{kind: kind, roots: []path{{"metadata", "namespace"}}}
	errs := []error{kind.check()}
	for _, d := range fields {
		if err := r.add(d); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", text.Quote(d.path), err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("declaring %s: %w", kind.Kind, err)
	}
	r.checks = settle(r.checks)
	return r, nil
}

// MustDeclare is [Declare] for a package-level variable. It panics on an error.
func MustDeclare(kind Kind, fields ...Declaration) *Resource {
	r, err := Declare(kind, fields...)
	if err != nil {
		panic(err)
	}
	return r
}

// With returns a Resource that has r's declarations and then fields. It adds
// the rules that come from an administrator's settings, such as [PermittedBy].
func (r *Resource) With(fields ...Declaration) (*Resource, error) {
	return Declare(r.kind, slices.Concat(r.declarations, fields)...)
}

func (r *Resource) add(d Declaration) (err error) {
	if d.at, err = parsePath(d.path); err != nil {
		return err
	}
	if err := d.check(); err != nil {
		return err
	}
	r.declarations = append(r.declarations, d)

	rule := d.rule
	rule.waiver = nil
	for _, step := range slices.Backward(d.at) {
		rule = rule.under(step)
	}
	for _, c := range rule.checks {
		if c.demands != "" && (len(c.at) == 0 || slices.Equal(c.at, path{"metadata"})) {
			// These change with every update, the removal of a finalizer included.
			c.members, c.notInCRD = []string{c.demands}, true
		}
		r.checks = append(r.checks, c)
	}

	root := d.at[:1]
	if root[0] == "metadata" {
		root = d.at[:2]
	}
	if !d.status && !slices.ContainsFunc(r.roots, root.hasPrefix) {
		r.roots = append(r.roots, root)
	}
	return nil
}

func (d *Declaration) check() error {
	switch inStatus := d.at[0] == "status"; {
	case inStatus && !d.status:
		return errors.New("declare a status field with Status")
	case d.status && !inStatus:
		return errors.New(`the path of a status field starts with "status"`)
	case d.status && (strings.TrimSpace(d.treatment) == "" || !slices.Contains(risks, d.risk)):
		return errors.New("say how the controller treats the field, and give one of the Risk constants")
	case d.at[0] == "metadata" && (len(d.at) < 2 || !slices.Contains([]string{"name", "labels", "annotations"}, d.at[1])):
		return errors.New("of the metadata, only name, labels and annotations can have rules")
	}
	return d.rule.err
}

// Check returns every error of obj, which is typed or unstructured. A typed
// object is judged as it would be sent, so an empty field with omitempty is
// missing. Defaults are not applied: the API server has done that. An object
// that says it is of another kind gives an internal error.
func (r *Resource) Check(obj runtime.Object) field.ErrorList {
	return r.CheckUpdate(obj, nil)
}

// CheckUpdate is [Resource.Check] for an update from old, which may be nil. A
// value that has not changed is not refused again, so an object from before a
// rule can still lose its finalizer. Neither is a map entry or a field of
// one that has not changed, nor an item that the old list had. An item that has
// changed is new, with all its fields.
//
// As in the API server, a changed object must have its [Required] fields, and
// all items of a changed list must be within their lengths, ranges and enums.
func (r *Resource) CheckUpdate(obj, old runtime.Object) field.ErrorList {
	v, err := r.content(obj)
	if err == nil && v == nil {
		err = errors.New("the object is nil")
	}
	before, oldErr := r.content(old)
	if err = errors.Join(err, oldErr); err != nil {
		return field.ErrorList{field.InternalError(field.NewPath(r.kind.Kind), err)}
	}
	namespace, _ := member(v, "metadata", "namespace").(string)
	return run(r.checks, v, before, site{namespace: namespace})
}

// content returns the parts of obj that have rules, or nil for a nil object.
func (r *Resource) content(obj runtime.Object) (any, error) {
	if isNil(obj) {
		return nil, nil
	}
	if kind := obj.GetObjectKind().GroupVersionKind().Kind; kind != "" && kind != r.kind.Kind {
		return nil, fmt.Errorf("the object is a %s, but the rules are for a %s", text.Quote(kind), r.kind.Kind)
	}
	if _, isObject := obj.(metav1.Object); !isObject && meta.IsListType(obj) {
		return nil, errors.New("the object is a list; check each of its items")
	}
	whole, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	metadata := map[string]any{}
	parts := map[string]any{"metadata": metadata}
	for _, root := range r.roots {
		if root[0] == "metadata" {
			metadata[root[1]] = member(whole, root...)
		} else {
			parts[root[0]] = whole[root[0]]
		}
	}
	return plain(parts)
}

// limit returns the greatest size that the value at p can have, if it has one.
func (r *Resource) limit(p path) (limit int, ok bool) {
	for _, c := range r.checks {
		if c.limit > 0 && slices.Equal(c.at, p) && (!ok || c.limit < limit) {
			limit, ok = c.limit, true
		}
	}
	return limit, ok
}
