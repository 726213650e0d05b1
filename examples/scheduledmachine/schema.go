package main

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// applySchema fills in the defaults of value and reports its unknown fields.
// The API server's own code for this would bring its CEL compiler into the build.
func applySchema(schema *apiextensionsv1.JSONSchemaProps, value any, path *field.Path) (errs field.ErrorList) {
	if list, ok := value.([]any); ok && schema.Items != nil {
		for i, item := range list {
			errs = append(errs, applySchema(schema.Items.Schema, item, path.Index(i))...)
		}
	}
	members, ok := value.(map[string]any)
	if !ok || len(schema.Properties) == 0 {
		return errs
	}

	known := slices.Sorted(maps.Keys(schema.Properties))
	for _, name := range known {
		if given := schema.Properties[name].Default; given != nil && members[name] == nil {
			var v any
			if err := json.Unmarshal(given.Raw, &v); err != nil {
				errs = append(errs, field.InternalError(path.Child(name), err))
			}
			members[name] = v
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if property, ok := schema.Properties[name]; ok {
			errs = append(errs, applySchema(&property, members[name], path.Child(name))...)
		} else {
			errs = append(errs, field.Forbidden(path.Child(name), "unknown field; the fields here are "+strings.Join(known, ", ")))
		}
	}
	return errs
}
