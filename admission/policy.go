package admission

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/validate"
)

// addPolicy adds the admission policy of one CRD to the result.
func (gen *generator) addPolicy(crd *CRD, guards []*guard) error {
	kind := validate.Kind{Group: crd.definition.Group, Version: crd.served[0].Name, Kind: crd.definition.Kind, Plural: crd.definition.Plural}
	opts := validate.AdmissionOptions{Name: "dialfence." + crd.name(), Actions: gen.opts.Actions, NamespaceSelector: gen.opts.NamespaceSelector}

	// If one version has all the fields, validate can check them against it, and
	// have the API server convert to it where a webhook gives them other paths.
	hasAll := func(v crdschema.Version) bool {
		return !slices.ContainsFunc(guards, func(g *guard) bool { return !g.fitsVersion(v) })
	}
	if i := slices.IndexFunc(crd.served, hasAll); i >= 0 {
		kind.Version = crd.served[i].Name
		opts.CRD, _ = json.Marshal(crd.definition.Document) // it came from JSON
	} else if crd.definition.HasConversionWebhook() && len(gen.opts.Fields) > 0 {
		addOnce(&gen.Warnings, "%s: no version has all of the fields, so each is checked only in the versions that have its path; list the path that it has in each version", kind.Kind)
	}

	var declarations []validate.Declaration
	for _, g := range guards {
		more, err := gen.declare(kind, g)
		if err != nil {
			return fmt.Errorf("%s: %w", g.label(), err)
		}
		declarations = append(declarations, more...)
	}
	resource, err := validate.Declare(kind, declarations...)
	if err != nil {
		return err
	}
	if conflicts := resource.Warnings(); len(conflicts) > 0 {
		conflict, _, _ := strings.Cut(conflicts[0], "; remove one") // that fix is for Go code
		return fmt.Errorf("%s %s; a value must pass every entry for its path, so keep one, or tell them apart with when and unless", kind.Kind, conflict)
	}
	return gen.addAdmission(kind, resource, opts)
}

// goNames matches what an error of validate.Declare says before its cause: the
// path, which the Field's label has already, and the Go function that made the rule.
var goNames = regexp.MustCompile(`(?m)^"(\\.|[^"\\])*": (AnyOf: alternative \d+: )?(DestinationPermittedBy: )?`)

// declare returns the rule of g, and a limit on each list and map around its field.
func (gen *generator) declare(kind validate.Kind, g *guard) ([]validate.Declaration, error) {
	rule := g.rule(gen.permitted)
	declarations := []validate.Declaration{g.withConditions(g.declare(g.path, rule))}
	if _, err := validate.Declare(kind, declarations...); err != nil {
		return nil, errors.New(goNames.ReplaceAllString(errors.Unwrap(err).Error(), ""))
	}
	addOnce(&gen.Guarded, "%s %s: %s", kind.Kind, g.path, g.describe())
	if value, ok := g.refusedDefault(rule); ok {
		addOnce(&gen.Warnings, "%s %s: the policy refuses the CRD's default, %s, so a resource that leaves the field out is refused too", kind.Kind, g.path, value)
	}

	for i, step := range g.path {
		if !fieldpath.IsCollection(step) {
			continue
		}
		keyword := "maxItems"
		if step == fieldpath.EachValue {
			keyword = "maxProperties"
		}
		limit, ok := g.schemaLimit(g.path[:i], keyword)
		if !ok {
			limit = gen.maxItems()
			addOnce(&gen.Limits, "%s %s has no %s, so the policy limits it to %d items", kind.Kind, g.path[:i], keyword, limit)
		}
		declarations = append(declarations, g.declare(g.path[:i], validate.MaxItems(max(limit, 1))))
	}
	return declarations, nil
}

func (gen *generator) addAdmission(kind validate.Kind, resource *validate.Resource, opts validate.AdmissionOptions) error {
	a, err := resource.Admission(&opts)
	if errors.Is(err, validate.ErrCostLimit) {
		// Limits under which even the largest object passes would refuse ordinary ones.
		opts.IgnoreCostLimits = true
		a, err = resource.Admission(&opts)
		addOnce(&gen.Limits, "a %s with very many or very long destinations can exceed the API server's CEL cost limit, and is then refused", kind.Kind)
	}
	if err != nil {
		return err
	}
	if opts.CRD == nil {
		// The rules have the paths of several versions, so each object must be seen unconverted.
		a.Policy.Spec.MatchConstraints.ResourceRules[0].APIVersions, a.VersionGuard = []string{"*"}, nil
	}
	gen.Policies = append(gen.Policies, a)

	// A client-side apply keeps a copy of the object in an annotation.
	data, err := json.Marshal(a.Policy)
	if len(data) > apivalidation.TotalAnnotationSizeLimitB*9/10 {
		addOnce(&gen.Warnings, "the policy %s has %d KiB; install it with kubectl apply --server-side", a.Policy.Name, len(data)>>10)
	}
	return err
}

func addOnce(sentences *[]string, format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); !slices.Contains(*sentences, sentence) {
		*sentences = append(*sentences, sentence)
	}
}
