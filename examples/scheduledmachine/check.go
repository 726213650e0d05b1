package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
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

// A problem is an error at a line of a manifest.
type problem struct {
	line int
	err  *field.Error
}

// checkFile prints a line for each problem, or one for a file without any, and returns the exit status.
func (c *checker) checkFile(path string, stdin io.Reader, stdout, stderr io.Writer) int {
	// The objects that come before unreadable text are still checked.
	objects, err := readObjects(path, stdin)
	problems, readErr := duplicateKeys(err)
	checked := 0
	for _, o := range objects {
		found, isOurs, err := c.check(o)
		problems, readErr = append(problems, found...), cmp.Or(readErr, err)
		if isOurs {
			checked++
		}
	}
	slices.SortStableFunc(problems, func(a, b problem) int { return a.line - b.line })
	for _, p := range problems {
		fmt.Fprintf(stdout, "%s:%d: %s\n", path, p.line, netutil.SafeText(p.err.Error(), 1000))
	}

	switch {
	case readErr != nil:
		fmt.Fprintf(stderr, "%s: cannot be read: %s\n", path, netutil.SafeText(readErr.Error(), 300))
		return exitUnreadable
	case len(problems) > 0:
		return exitInvalid
	case checked == 0:
		fmt.Fprintf(stdout, "%s: nothing to check: no %s (%d of other kinds skipped)\n", path, v1alpha1.Kind.Kind, len(objects))
	default:
		fmt.Fprintf(stdout, "%s: ok (%d checked, %d of other kinds skipped)\n", path, checked, len(objects)-checked)
	}
	return exitValid
}

func readObjects(path string, stdin io.Reader) ([]manifest.Object, error) {
	if path == "-" {
		return manifest.Read(stdin)
	}
	var objects []manifest.Object
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		objects, err = manifest.Read(file)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the caller prints the path
	}
	return objects, err
}

// duplicateKeys turns an error about repeated keys into problems, and returns any other error as it is.
func duplicateKeys(err error) ([]problem, error) {
	duplicates, ok := errors.AsType[*manifest.DuplicateKeysError](err)
	if !ok {
		return nil, err
	}
	var problems []problem
	for _, key := range duplicates.Keys {
		detail := fmt.Sprintf("duplicate key, first given on line %d; remove one, or put --- between two objects", key.FirstLine)
		problems = append(problems, problem{key.Line, field.Forbidden(field.NewPath(key.Path), detail)})
	}
	return problems, nil
}

// check returns the problems of o, or false if it is of another kind.
func (c *checker) check(o manifest.Object) (problems []problem, isOurs bool, err error) {
	if o.Kind != "" && !strings.EqualFold(strings.TrimSpace(o.Kind), v1alpha1.Kind.Kind) {
		return nil, false, nil
	}
	var content map[string]any
	if problems, err = duplicateKeys(o.Decode(&content)); err != nil {
		return nil, false, err
	}
	if o.Kind == "" && content["apiVersion"] == nil && content["spec"] == nil {
		return nil, false, nil // not a Kubernetes object, such as a file of Helm values
	}
	for _, err := range c.checkContent(o.Kind, content) {
		problems = append(problems, problem{o.Line(err.Field), err})
	}
	return problems, true, nil
}

func (c *checker) checkContent(kind string, content map[string]any) (errs field.ErrorList) {
	switch want := v1alpha1.Kind.Kind; {
	case kind == "":
		return field.ErrorList{field.Required(field.NewPath("kind"), "without it, the document cannot be checked")}
	case kind != want:
		return field.ErrorList{field.Invalid(field.NewPath("kind"), kind, "must be written "+want)}
	}
	if version, _ := content["apiVersion"].(string); version == "" {
		errs = append(errs, field.Required(field.NewPath("apiVersion"), "write the group and version of the CRD"))
	}
	namespace, metadataErrs := c.checkMetadata(content["metadata"])
	content["metadata"] = map[string]any{"namespace": namespace}
	delete(content, "status") // the API server ignores it on apply
	schemaErrs := applySchema(c.schema, content, nil)
	return slices.Concat(errs, metadataErrs, schemaErrs, c.rules.Check(&unstructured.Unstructured{Object: content}))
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
