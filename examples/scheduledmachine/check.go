package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/examples/scheduledmachine/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/scheduledmachine/config"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/validate"
)

// A checker does to a manifest what kubectl apply and the API server would.
type checker struct {
	rules     *validate.Resource
	schema    *apiextensionsv1.JSONSchemaProps
	namespace string
}

func newChecker(rules *validate.Resource, namespace string) (*checker, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(config.CRD, &crd); err != nil {
		return nil, err
	}
	return &checker{rules, crd.Spec.Versions[0].Schema.OpenAPIV3Schema, namespace}, nil
}

// checkFile prints a line for each error, or one for a file without any, and returns the exit status.
func (c *checker) checkFile(path string, stdin io.Reader, stdout, stderr io.Writer) int {
	// What was read before a fault is still checked.
	objects, readErr := readObjects(path, stdin)
	status, checked := exitValid, 0
	for _, o := range objects {
		errs, isOurs := c.check(o)
		if isOurs {
			checked++
		}
		slices.SortStableFunc(errs, func(a, b *field.Error) int { return cmp.Compare(o.line(a.Field), o.line(b.Field)) })
		for _, err := range errs {
			status = exitInvalid
			fmt.Fprintf(stdout, "%s:%d: %s\n", path, o.line(err.Field), text.Safe(err.Error(), 1000))
		}
	}
	switch {
	case readErr != nil:
		fmt.Fprintf(stderr, "%s: cannot be read: %s\n", path, text.Safe(readErr.Error(), 300))
		return exitUnreadable
	case checked == 0:
		fmt.Fprintf(stdout, "%s: nothing to check: no %s (%d of other kinds skipped)\n", path, v1alpha1.Kind.Kind, len(objects))
	case status == exitValid:
		fmt.Fprintf(stdout, "%s: ok (%d checked, %d of other kinds skipped)\n", path, checked, len(objects)-checked)
	}
	return status
}

// check returns the errors of o, or false if it is of another kind.
func (c *checker) check(o object) (errs field.ErrorList, isOurs bool) {
	want := v1alpha1.Kind.Kind
	switch kind, _ := o.content["kind"].(string); {
	case kind == want:
	case kind == "" && (o.content["apiVersion"] != nil || o.content["spec"] != nil):
		return field.ErrorList{field.Required(field.NewPath("kind"), "without it, the document cannot be checked")}, true
	case strings.EqualFold(strings.TrimSpace(kind), want):
		return field.ErrorList{field.Invalid(field.NewPath("kind"), kind, "must be written "+want)}, true
	default:
		// A missing "---" makes two documents one, of the second's kind.
		errs = slices.DeleteFunc(o.repeats, func(err *field.Error) bool { return err.Field != "kind" })
		return errs, len(errs) > 0
	}

	if version, _ := o.content["apiVersion"].(string); version == "" {
		errs = append(errs, field.Required(field.NewPath("apiVersion"), "write the group and version of the CRD"))
	}
	namespace, metadataErrs := c.checkMetadata(o.content["metadata"])
	o.content["metadata"] = map[string]any{"namespace": namespace}
	delete(o.content, "status") // the API server ignores it on apply
	schemaErrs := applySchema(c.schema, o.content, nil)
	return slices.Concat(o.repeats, errs, metadataErrs, schemaErrs, c.rules.Check(&unstructured.Unstructured{Object: o.content})), true
}

// checkMetadata also returns the namespace in which the object would be created.
func (c *checker) checkMetadata(content any) (string, field.ErrorList) {
	path := field.NewPath("metadata")
	var meta metav1.ObjectMeta
	var unknown []error
	data, err := json.Marshal(content)
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(data, &meta)
	}
	meta.Namespace = cmp.Or(meta.Namespace, c.namespace)
	if err != nil {
		return meta.Namespace, field.ErrorList{field.TypeInvalid(path, field.OmitValueType{},
			"a value has the wrong type; put numbers and true or false in quotes ("+err.Error()+")")}
	}

	var errs field.ErrorList
	for _, err := range unknown {
		at := path
		if named, ok := errors.AsType[strictjson.FieldError](err); ok {
			at = path.Child(named.FieldPath())
		}
		errs = append(errs, field.Forbidden(at, "unknown field"))
	}
	if meta.Name == "" && meta.GenerateName != "" {
		meta.Name = "generated"
	}
	return meta.Namespace, append(errs, apivalidation.ValidateObjectMeta(&meta, true, apivalidation.NameIsDNSSubdomain, path)...)
}
