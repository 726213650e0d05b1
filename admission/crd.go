package admission

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
)

// A CRD is a CustomResourceDefinition, as [ReadCRDs] returns it.
type CRD struct {
	definition crdschema.CRD
	served     []crdschema.Version // the storage version first
	found      []audit.Field
	guess      []Field           // the destinations of found, one for each path
	portFields map[string]string // of the guess, by path
}

// ReadCRDs returns the CustomResourceDefinitions among objects, and skips other
// kinds. It is an error if there is none.
func ReadCRDs(objects []manifest.Object) ([]CRD, error) {
	audited, err := audit.Read(objects)
	if err != nil {
		return nil, err
	}
	var crds []CRD
	for _, object := range objects {
		definition, err := crdschema.Decode(object)
		if errors.Is(err, crdschema.ErrNotCRD) {
			continue
		}
		if err != nil {
			return nil, err
		}
		crd := CRD{definition: *definition, found: audited[len(crds)].Fields}
		for _, v := range definition.Versions {
			if v.Served && v.Storage {
				crd.served = slices.Insert(crd.served, 0, v)
			} else if v.Served {
				crd.served = append(crd.served, v)
			}
		}
		crd.makeGuess()
		crds = append(crds, crd)
	}
	return crds, nil
}

func (c *CRD) name() string { return c.definition.Plural + "." + c.definition.Group }

// versionsWith returns the served versions in which an object can have a value at path.
func (c *CRD) versionsWith(path fieldpath.Path) []crdschema.Version {
	return slices.DeleteFunc(slices.Clone(c.served), func(v crdschema.Version) bool { return v.Schema.Lacks(path) })
}

// hasType reports whether a served version gives the value at path exactly that type.
func (c *CRD) hasType(path fieldpath.Path, t jsonvalue.Type) bool {
	return slices.ContainsFunc(c.served, func(v crdschema.Version) bool {
		node, missing := v.Schema.Resolve(path)
		return missing == nil && node.Type() == t
	})
}

// explainMissing returns the error for a path that no served version has.
func (c *CRD) explainMissing(path fieldpath.Path) error {
	if len(c.served) == 0 {
		return fmt.Errorf("the CRD %s serves no version", c.name())
	}
	schema := c.served[0].Schema
	_, missing := schema.Resolve(path)
	parentPath := missing[:len(missing)-1]
	parent, _ := schema.Resolve(parentPath)

	hint := fmt.Sprintf("%s is %s", parentPath, parent.Type())
	switch {
	case parent.Type() == jsonvalue.List:
		hint += fmt.Sprintf(", so write %s[] for its items", parentPath)
	case len(parentPath) == 0:
		hint = "a path starts at the top of the object, as in spec.url"
	case len(parent.Steps()) > 0:
		hint = fmt.Sprintf("%s has %s", parentPath, text.Safe(strings.Join(parent.Steps(), ", "), 400))
	}
	return fmt.Errorf("the CRD %s has no field %s; %s", c.name(), missing, hint)
}

// makeGuess leaves out the forms that package audit finds. A wrong one would refuse
// a good value, and the default form checks the host just as strictly.
func (c *CRD) makeGuess() {
	c.portFields = map[string]string{}
	for _, found := range c.found {
		if _, err := fieldpath.Parse(found.Path); err != nil || found.Role != audit.Destination {
			continue
		}
		portField, seen := c.portFields[found.Path]
		if c.portFields[found.Path] = cmp.Or(portField, found.PortField); !seen {
			c.guess = append(c.guess, Field{Path: found.Path})
		}
	}
}
