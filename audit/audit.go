package audit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
)

// A CRD is the result of auditing one CustomResourceDefinition.
type CRD struct {
	Group, Kind, Plural string
	Versions            []string // those that are served
	Fields              []Field  // by version, and then by path
}

// A Field is one field, in one version, that names a destination or can lead to one.
type Field struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
	// Path is written as in package validate, such as "spec.brokers[]".
	Path string `json:"path"`
	Role Role   `json:"role"`
	// Form is how a destination is written: "url", "hostport", "host", "brokers"
	// (a comma-separated list), or "url-or-host" when the CRD does not say.
	Form string `json:"form,omitempty"`
	// PortField is the path of the field that has the port of a "host", if there is one.
	PortField string `json:"portField,omitempty"`
	// Validation lists what the CRD's schema demands of the field.
	Validation []string `json:"validation,omitempty"`
	// Note says what admission cannot see of an indirect field, or that a profile lacks the field.
	Note string `json:"note,omitempty"`
	// FoundBy is "profile" for a field that a built-in profile names. [Read] only guesses, and leaves it empty.
	FoundBy string `json:"foundBy,omitempty"`
}

// A Role says how a field leads to a destination.
type Role string

const (
	// Destination is a field whose value is a destination.
	Destination Role = "destination"
	// Indirect is a field that can lead to one where admission cannot see it,
	// such as a reference to a Secret, or a free-form map.
	Indirect Role = "indirect"
)

// Read audits each CustomResourceDefinition among objects, and skips other
// kinds. It is an error if there is none.
func Read(objects []manifest.Object) ([]CRD, error) {
	var crds []CRD
	for _, object := range objects {
		if object.Kind != "CustomResourceDefinition" {
			continue
		}
		crd, err := readCRD(object)
		if err != nil {
			return nil, err
		}
		crds = append(crds, crd)
	}
	if len(crds) == 0 {
		return nil, errors.New("there is no CustomResourceDefinition; `kubectl get crd -o yaml` prints those of a cluster")
	}
	return crds, nil
}

func readCRD(object manifest.Object) (CRD, error) {
	definition, err := crdschema.Decode(object)
	if errors.Is(err, crdschema.ErrNotCRD) {
		return CRD{}, invalid(object, "must have apiVersion apiextensions.k8s.io/v1")
	}
	if err != nil {
		return CRD{}, err
	}
	if err := checkComplete(object, definition); err != nil {
		return CRD{}, err
	}
	crd := CRD{Group: definition.Group, Kind: definition.Kind, Plural: definition.Plural}
	for _, version := range definition.Versions {
		if !version.Served {
			continue
		}
		crd.Versions = append(crd.Versions, version.Name)
		for _, f := range findFields(&node{Node: version.Schema}) {
			f.Group, f.Kind, f.Version = crd.Group, crd.Kind, version.Name
			crd.Fields = append(crd.Fields, f)
		}
	}
	return crd, nil
}

// checkComplete refuses what crdschema.Decode overlooks and would hide fields
// from the audit: a repeated key, and a served version without a schema.
func checkComplete(object manifest.Object, definition *crdschema.CRD) error {
	if definition.Repeated != nil {
		return definition.Repeated
	}
	versions, _ := jsonvalue.Get(definition.Document, "spec", "versions").([]any)
	if definition.Group == "" || definition.Kind == "" || definition.Plural == "" || len(versions) == 0 {
		return invalid(object, "needs spec.group, spec.names.kind, spec.names.plural and spec.versions")
	}
	for _, version := range versions {
		name, _ := jsonvalue.Get(version, "name").(string)
		switch served := jsonvalue.Get(version, "served"); {
		case served != nil && served != true && served != false:
			return fmt.Errorf("line %d: spec.versions: served must be true or false", object.Line("spec.versions"))
		case served == true && definition.Schema(name) == nil:
			return invalid(object, "has no schema for version "+text.Quote(name))
		}
	}
	return nil
}

func invalid(object manifest.Object, problem string) error {
	return fmt.Errorf("line %d: the CRD %s %s", object.Line(""), text.Quote(object.Name), problem)
}

// findFields returns the destinations and indirect fields at and below n.
func findFields(n *node) []Field {
	if isNotDialed(n) {
		return nil
	}
	if isDestination(n) {
		form, portField := formOf(n)
		return []Field{{Path: n.path().String(), Role: Destination, Form: form, PortField: portField, Validation: n.validation()}}
	}
	var fields []Field
	for _, child := range n.children() {
		fields = append(fields, findFields(child)...)
	}
	if note := indirection(n); note != "" {
		fields = slices.Insert(fields, 0, Field{Path: n.path().String(), Role: Indirect, Validation: n.validation(), Note: note})
	}
	return fields
}
