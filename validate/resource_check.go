package validate

import (
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
)

// Check returns every error of obj, which is typed or unstructured. A typed
// object is checked as it would be sent, so an empty field with omitempty is
// missing. Defaults are not applied: the API server has done that. An object
// that says it is of another kind gives an internal error.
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
	return runChecks(r.checks, v, before, location{namespace: namespace})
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
