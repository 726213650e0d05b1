package validate

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dialfence/dialfence/internal/fieldpath"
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

// A Resource holds the rules of one kind of object. It is immutable, and safe
// for concurrent use.
type Resource struct {
	kind         Kind
	declarations []Declaration
	checks       []check          // with paths from the root of the object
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
		r.addRoot(d.path)
	}
	for _, c := range checks {
		for _, dependency := range c.dependencies() {
			r.addRoot(dependency)
		}
	}
	return nil
}

func (r *Resource) addRoot(p fieldpath.Path) {
	root := p[:1]
	if root[0] == "metadata" {
		root = p[:2]
	}
	if !slices.ContainsFunc(r.roots, root.HasPrefix) {
		r.roots = append(r.roots, root)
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
