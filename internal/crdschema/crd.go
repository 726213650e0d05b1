// Package crdschema reads a CustomResourceDefinition and navigates its OpenAPI
// schemas. A CRD is kept as decoded JSON, so that patching it loses nothing and
// the module does not depend on the API server's packages.
package crdschema

import (
	"bytes"
	"errors"

	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/manifest"
)

// A CRD is a CustomResourceDefinition.
type CRD struct {
	Document            map[string]any // the whole object, of which each Version's Schema is a part
	Group, Kind, Plural string
	Versions            []Version
	Repeated            error // a [*manifest.DuplicateKeysError], or nil
}

// A Version is one version of a CRD that has a schema.
type Version struct {
	Name            string
	Served, Storage bool
	Schema          Node
}

// ErrNotCRD reports an object of another kind or API version.
var ErrNotCRD = errors.New("this is not an apiextensions.k8s.io/v1 CustomResourceDefinition")

// Read returns the one CRD in a YAML or JSON file.
func Read(data []byte) (*CRD, error) {
	objects, err := manifest.Read(bytes.NewReader(data))
	switch {
	case err != nil:
		return nil, err
	case len(objects) == 0:
		return nil, ErrNotCRD
	case len(objects) > 1:
		return nil, errors.New("there are several documents; pass the one CRD")
	}
	return Decode(objects[0])
}

// Decode returns the CRD in object. A repeated key has its last value.
func Decode(object manifest.Object) (*CRD, error) {
	if object.Kind != "CustomResourceDefinition" || object.APIVersion != "apiextensions.k8s.io/v1" {
		return nil, ErrNotCRD
	}
	crd := &CRD{}
	crd.Repeated = object.Decode(&crd.Document)
	if _, repeated := errors.AsType[*manifest.DuplicateKeysError](crd.Repeated); crd.Repeated != nil && !repeated {
		return nil, crd.Repeated
	}
	spec := crd.Document["spec"]
	crd.Group, _ = jsonvalue.Get(spec, "group").(string)
	crd.Kind, _ = jsonvalue.Get(spec, "names", "kind").(string)
	crd.Plural, _ = jsonvalue.Get(spec, "names", "plural").(string)
	versions, _ := jsonvalue.Get(spec, "versions").([]any)
	for _, v := range versions {
		name, _ := jsonvalue.Get(v, "name").(string)
		if schema, ok := jsonvalue.Get(v, "schema", "openAPIV3Schema").(map[string]any); ok {
			crd.Versions = append(crd.Versions, Version{
				Name:    name,
				Served:  jsonvalue.Get(v, "served") != false,
				Storage: jsonvalue.Get(v, "storage") == true,
				Schema:  schema,
			})
		}
	}
	return crd, nil
}

// Schema returns the schema of a version, or nil if the CRD has none.
func (c *CRD) Schema(version string) Node {
	for _, v := range c.Versions {
		if v.Name == version {
			return v.Schema
		}
	}
	return nil
}

// HasConversionWebhook reports whether a field may have another path in each version.
func (c *CRD) HasConversionWebhook() bool {
	return jsonvalue.Get(c.Document, "spec", "conversion", "strategy") == "Webhook"
}
