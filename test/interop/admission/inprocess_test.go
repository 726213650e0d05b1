package admission

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	crdcel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	openapi "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/dialfence/dialfence/validate"
)

const (
	creates = 2000
	updates = 200
)

// compilePolicy returns the verdict of a policy, by the API server's own validator.
// It has only the libraries that Kubernetes 1.31 offers to a new expression.
func compilePolicy(t *testing.T, policy *admissionv1.ValidatingAdmissionPolicy) func(obj, old *unstructured.Unstructured) error {
	t.Helper()
	spec := policy.Spec

	compiler, err := plugincel.NewCompositedCompiler(environment.MustBaseEnvSet(version.MajorMinor(1, 30)))
	require.NoError(t, err)
	var options plugincel.OptionalVariableDeclarations
	for _, v := range spec.Variables {
		result := compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression}, options, environment.NewExpressions)
		require.Nil(t, result.Error)
	}
	var conditions, messages []plugincel.ExpressionAccessor
	for _, v := range spec.Validations {
		conditions = append(conditions, &validating.ValidationCondition{Expression: v.Expression, Message: v.Message, Reason: v.Reason})
		if messages = append(messages, nil); v.MessageExpression != "" {
			messages[len(messages)-1] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	compile := func(expressions []plugincel.ExpressionAccessor) plugincel.ConditionEvaluator {
		compiled := compiler.CompileCondition(expressions, options, environment.NewExpressions)
		require.Empty(t, compiled.CompilationErrors())
		return compiled
	}
	// The messages cost as much as the conditions, so only one call in ten has them.
	compiled, calls := compile(conditions), 0
	full := validating.NewValidator(compiled, nil, compile(nil), compile(messages), new(admissionv1.Fail), nil)
	brief := validating.NewValidator(compiled, nil, compile(nil), compile(nil), new(admissionv1.Fail), nil)

	return func(obj, old *unstructured.Unstructured) error {
		validator := brief
		if calls++; calls%10 == 0 {
			validator = full
		}
		kind := obj.GroupVersionKind()
		resource := kind.GroupVersion().WithResource(spec.MatchConstraints.ResourceRules[0].Resources[0])
		operation, previous := admission.Create, runtime.Object(nil)
		if old != nil {
			operation, previous = admission.Update, old
		}
		attributes := &admission.VersionedAttributes{
			Attributes: admission.NewAttributesRecord(obj, previous, kind, obj.GetNamespace(), obj.GetName(), resource, "",
				operation, &metav1.CreateOptions{}, true, &user.DefaultInfo{}),
			VersionedKind: kind, VersionedObject: admission.NewLazyObject(obj), VersionedOldObject: admission.NewLazyObject(previous),
		}
		var errs []error
		for _, d := range validator.Validate(t.Context(), resource, attributes, nil, nil, celconfig.RuntimeCELCostBudget, nil).Decisions {
			if d.Evaluation == validating.EvalError {
				t.Fatalf("%s, for %.500s", d.Message, show(obj.Object["spec"]))
			}
			if d.Action == validating.ActionDeny {
				errs = append(errs, errors.New(d.Message))
			}
		}
		return errors.Join(errs...)
	}
}

// compileCRD returns the verdict of a CRD on a new object, by the API server's own validators.
func compileCRD(t *testing.T, manifest []byte) func(*unstructured.Unstructured) error {
	t.Helper()
	external := decodeCRD(t, manifest)
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(external)
	var crd apiextensions.CustomResourceDefinition
	require.NoError(t, apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(external, &crd, nil))
	require.Empty(t, crdvalidation.ValidateCustomResourceDefinition(t.Context(), &crd))

	bounds, _, err := openapi.NewSchemaValidator(crd.Spec.Validation.OpenAPIV3Schema)
	require.NoError(t, err)
	schema, err := structural.NewStructural(crd.Spec.Validation.OpenAPIV3Schema)
	require.NoError(t, err)
	rules := crdcel.NewValidator(schema, true, celconfig.PerCallLimit)
	return func(obj *unstructured.Unstructured) error {
		errs := openapi.ValidateCustomResource(nil, obj.Object, bounds)
		if len(errs) == 0 {
			errs, _ = rules.Validate(t.Context(), nil, schema, obj.Object, nil, celconfig.RuntimeCELCostBudget)
		}
		return errs.ToAggregate()
	}
}

func TestEveryRuleAgreesWithItsCEL(t *testing.T) {
	kind := kindNamed("Sample")
	for _, c := range ruleCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			rules := declare(t, kind, c)
			a, err := admissionOf(t, kind, c)
			require.NoError(t, err)
			policy := compilePolicy(t, a.Policy)
			patched, err := rules.PatchCRD(bareCRD(kind, c))
			require.NoError(t, err)
			crd, inCRD := compileCRD(t, patched), c.asInCRD(t)

			r := seeded(c.name)
			values := distinct(r, c.values, creates)
			require.Len(t, values, creates)
			valid := 0
			for i, value := range values {
				obj := object(kind, pick(r, namespaces...), c.name, value)
				if c.requireAgreement(t, rules, obj, nil, policy(obj, nil)) {
					valid++
				}
				if i%5 == 0 {
					inCRD.requireAgreement(t, rules, obj, nil, crd(obj))
				}
			}
			require.Positive(t, valid, "the generator must reach both sides of the rule")
			require.Less(t, valid, creates*19/20, "the generator must reach both sides of the rule")
			t.Logf("%d of %d values are valid", valid, creates)

			for _, value := range values[:updates] {
				old := object(kind, pick(r, namespaces...), c.name, value)
				require.Empty(t, rules.CheckUpdate(old, old))
				obj := object(kind, old.GetNamespace(), c.name, blend(r, value, c.values(r)))
				c.requireAgreement(t, rules, obj, old, policy(obj, old))
			}
		})
	}
}

func TestAnEntryOfAnotherTypeCanBeRepaired(t *testing.T) {
	kind := kindNamed("Sample")
	a, err := admissionOf(t, kind, ruleCase{name: "pools", schema: freeForm, rule: validate.All(
		validate.MaxItems(3), validate.Values(validate.At("db", validate.At("host", validate.Host()))))})
	require.NoError(t, err)
	policy := compilePolicy(t, a.Policy)
	with := func(entry any) *unstructured.Unstructured {
		return object(kind, "default", "pools", map[string]any{"a": entry})
	}
	db := func(value any) any { return map[string]any{"db": value} }
	for _, old := range []any{"text", int64(1), []any{"x"}, db([]any{"x"}), db(true)} {
		require.NoError(t, policy(with(db(map[string]any{"host": "db.example"})), with(old)))
		require.Error(t, policy(with(db(map[string]any{"host": "127.1"})), with(old)))
	}
}

const freeForm = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

func TestAKeyInAnotherCaseIsRefused(t *testing.T) {
	kind := kindNamed("Sample")
	for _, schema := range []string{freeForm, textMap} {
		c := ruleCase{name: "config", schema: schema, rule: validate.At("hosts", validate.HostPort())}
		a, err := admissionOf(t, kind, c)
		require.NoError(t, err)
		rules, policy := declare(t, kind, c), compilePolicy(t, a.Policy)
		for key, valid := range map[string]bool{"hosts": true, "HOST": true, "Hosts": false, "ho\u017fts": false} {
			obj := object(kind, "default", c.name, map[string]any{key: "a:1"})
			require.Equal(t, valid, c.requireAgreement(t, rules, obj, nil, policy(obj, nil)), key)
			require.NoError(t, policy(obj, obj))
		}
	}
}
