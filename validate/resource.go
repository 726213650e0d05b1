package validate

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
)

// A Kind names one version of a resource.
type Kind struct {
	Group   string // "ntn.example.com"; empty for the core group
	Version string // "v1alpha1"
	Kind    string // "NTNCellConfig"
	Plural  string // "ntncellconfigs"
}

func (k Kind) validate() error {
	var errs []error
	for _, part := range [][2]string{{"Version", k.Version}, {"Kind", host.LowerASCII(k.Kind)}, {"Plural", k.Plural}} {
		if len(validation.IsDNS1035Label(part[1])) > 0 {
			errs = append(errs, fmt.Errorf("the field Kind.%s is %s; write it as the CRD does", part[0], text.Quote(part[1])))
		}
	}
	if k.Group != "" && len(validation.IsDNS1123Subdomain(k.Group)) > 0 {
		errs = append(errs, fmt.Errorf("the field Kind.Group is %s; write it as the CRD does", text.Quote(k.Group)))
	}
	return errors.Join(errs...)
}

// A Resource holds the rules of one kind of object. It is immutable, and safe
// for concurrent use.
type Resource struct {
	kind         Kind
	declarations []Declaration
	checks       []check          // with paths from the root of the object
	spellings    []check          // that no field which the checks read is there in another case
	all          []check          // checks and spellings
	roots        []fieldpath.Path // the top-level fields, and the fields of the metadata, that the checks read
}

// Declare makes a Resource. It reports all bad paths and bad rules together.
// Rules that exclude each other are no error: see [Resource.Warnings].
func Declare(kind Kind, fields ...Declaration) (*Resource, error) {
	r := &Resource{kind: kind, roots: []fieldpath.Path{{"metadata", "namespace"}}}
	errs := []error{kind.validate()}
	for _, d := range fields {
		if err := r.add(d); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", text.Quote(d.pathText), err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("declaring %s: %w", kind.Kind, err)
	}
	r.checks = mergeChecks(r.checks)
	r.spellings = spellingChecks(r.checks)
	r.all = slices.Concat(r.checks, r.spellings)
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
	if d.path, err = fieldpath.Parse(d.pathText); err != nil {
		return err
	}
	if err := d.validate(); err != nil {
		return err
	}
	checks, err := d.checksFromRoot()
	if err != nil {
		return err
	}
	r.declarations = append(r.declarations, d)
	r.checks = append(r.checks, checks...)

	if !d.isStatus {
		r.roots = admissionpolicy.AddRoot(r.roots, d.path)
	}
	for _, c := range checks {
		for _, dependency := range c.dependencies() {
			r.roots = admissionpolicy.AddRoot(r.roots, dependency)
		}
	}
	return nil
}

// spellingChecks returns a check for each object in which checks read a field by
// name, that it does not have that name in another case.
func spellingChecks(checks []check) []check {
	var paths []fieldpath.Path
	for _, c := range checks {
		paths = append(append(paths, c.readPaths()...), c.dependencies()...)
	}
	var spellings []check
	for _, object := range admissionpolicy.NamedFields(paths) {
		if len(object.Path) > 0 {
			spellings = append(spellings, spellingCheck(object.Path, object.Names))
		}
	}
	return spellings
}

func spellingCheck(path fieldpath.Path, names []string) check {
	const message = "has a key that differs only in case from one that is checked, and a program may read it in that one's place; correct or remove it"
	return check{
		path:  path,
		types: jsonvalue.Any,
		text:  checkText{message: message},
		validate: func(v any, at location) field.ErrorList {
			if admissionpolicy.HasCaseVariant(v, names) {
				return field.ErrorList{field.Forbidden(at.path, message)}
			}
			return nil
		},
		cel: celCondition{write: func(_ *celEnv, v string) string {
			return fmt.Sprintf("type(%s) != map || !%[1]s.exists(k, %s)", v, admissionpolicy.CELIsCaseVariant("k", celexpr.Quote(admissionpolicy.NamesPattern(names))))
		}},
	}
}

// innermost returns the innermost declaration at or around p for which match is true, or nil.
func (r *Resource) innermost(p fieldpath.Path, match func(*Declaration) bool) *Declaration {
	var found *Declaration
	for i := range r.declarations {
		if d := &r.declarations[i]; p.HasPrefix(d.path) && match(d) && (found == nil || len(d.path) > len(found.path)) {
			found = d
		}
	}
	return found
}

func (r *Resource) hasStatusDeclaration(p fieldpath.Path) bool {
	return r.innermost(p, func(d *Declaration) bool { return d.isStatus }) != nil
}

// waiver returns the declared reason why the field at p needs no rule, or nil.
func (r *Resource) waiver(p fieldpath.Path) *waiver {
	if d := r.innermost(p, func(d *Declaration) bool { return d.rule.waiver != nil }); d != nil {
		return d.rule.waiver
	}
	return nil
}

func (r *Resource) flowsTo(p fieldpath.Path) string {
	if d := r.innermost(p, func(d *Declaration) bool { return d.flowsTo != "" }); d != nil {
		return d.flowsTo
	}
	return ""
}

// Check returns every error of obj, which is typed or unstructured. A typed
// object is checked as it would be sent, so an empty field with omitempty is
// missing. Defaults are not applied: the API server has done that. An object
// that says it is of another kind gives an internal error. A key that differs only
// in case from a field with a rule is refused, since encoding/json would read it as that field.
func (r *Resource) Check(obj runtime.Object) field.ErrorList {
	return r.CheckUpdate(obj, nil)
}

// CheckUpdate is [Resource.Check] for an update from old, which may be nil.
//
// A value that has not changed is not refused again, so an object from before a
// rule can still lose its finalizer. That holds for a field, for a map entry and
// its fields, and for an item that the old list had at any position. An item that
// has changed counts as new, with all its fields. So does a value whose rule
// depends on another field, if that field has changed.
//
// As in the API server, a changed object must have its [Required] fields, and
// all items of a changed list must be within their lengths, ranges and enums.
func (r *Resource) CheckUpdate(obj, old runtime.Object) field.ErrorList {
	v, err := r.checkedParts(obj)
	if err == nil && v == nil {
		err = errors.New("the object is nil")
	}
	before, oldErr := r.checkedParts(old)
	if err = errors.Join(err, oldErr); err != nil {
		return field.ErrorList{field.InternalError(field.NewPath(r.kind.Kind), err)}
	}
	namespace, _ := jsonvalue.Get(v, "metadata", "namespace").(string)
	return runChecks(r.all, v, before, location{namespace: namespace})
}

// checkedParts returns the parts of obj that the checks read, or nil for a nil object.
func (r *Resource) checkedParts(obj runtime.Object) (any, error) {
	if value := reflect.ValueOf(obj); obj == nil || value.Kind() == reflect.Pointer && value.IsNil() {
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
			metadata[root[1]] = jsonvalue.Get(whole, root...)
		} else {
			parts[root[0]] = whole[root[0]]
		}
	}
	return jsonvalue.Normalize(parts)
}
