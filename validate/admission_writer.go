package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/fieldpath"
)

// A policyWriter turns checks into the variables and validations of an admission policy.
type policyWriter struct {
	resource   *Resource
	ignoreCost bool

	variables   []admissionv1.Variable
	validations []admissionv1.Validation
	cost        int
}

var errNoValidation = errors.New("no rule can be checked at admission")

func (w *policyWriter) write() error {
	var errs []error
	for i := range w.resource.checks {
		if c := &w.resource.checks[i]; c.cel.write != nil {
			errs = append(errs, w.add(c))
		}
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return err
	case len(w.validations) == 0:
		return errNoValidation
	case w.cost > maxTotalCost:
		return fmt.Errorf("the rules together %w; lower the largest Length and MaxItems", ErrCostLimit)
	}
	return nil
}

// add adds the validation for c, and its cost.
func (w *policyWriter) add(c *check) error {
	firstVariable := len(w.variables)
	b := newValidationBuilder(w, c)
	v := b.build()
	if b.env.err != nil {
		return fmt.Errorf("%s: %w", c.path, b.env.err)
	}
	if b.condition == "true" {
		w.variables = w.variables[:firstVariable]
		return nil
	}
	v.Message = describePath(c.path) + ": " + c.text.message + c.conditionText()
	v.Reason = new(metav1.StatusReasonInvalid)

	longest := max(utf8.RuneCountInString(v.Expression), utf8.RuneCountInString(v.MessageExpression))
	for _, variable := range w.variables[firstVariable:] {
		longest = max(longest, len(variable.Expression))
	}
	if longest > celexpr.MaxLength {
		return fmt.Errorf("%s: %w", c.path, errTooLarge(c.text.summary))
	}
	w.validations = append(w.validations, v)

	if w.ignoreCost {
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

var notInIdentifier = lazyRegexp(`\W+`)

// defineVariable defines a variable, unless there is one with that expression, and returns a reference to it.
func (w *policyWriter) defineVariable(name, expr string) string {
	if i := slices.IndexFunc(w.variables, func(v admissionv1.Variable) bool { return v.Expression == expr }); i >= 0 {
		return "variables." + w.variables[i].Name
	}
	name = strings.Join(notInIdentifier().Split(name, -1), "_")
	unique := name
	taken := func(v admissionv1.Variable) bool { return v.Name == unique }
	for n := 2; celexpr.IsReserved(unique) || slices.ContainsFunc(w.variables, taken); n++ {
		unique = fmt.Sprint(name, n)
	}
	w.variables = append(w.variables, admissionv1.Variable{Name: unique, Expression: expr})
	return "variables." + unique
}
