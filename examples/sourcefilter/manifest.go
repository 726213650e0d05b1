package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/examples/internal/manifest"
	"github.com/dialfence/dialfence/internal/text"
)

// An object is the part of an Ingress or a ConfigMap that holds source ranges.
type object struct {
	Metadata struct {
		Name, Namespace string
		Annotations     map[string]string
	}
	Data map[string]string
}

func (o object) id() string {
	return strings.TrimPrefix(o.Metadata.Namespace+"/"+o.Metadata.Name, "/")
}

// readObject returns the one object of a kind in a manifest. If name is not
// empty, it chooses by name or by namespace/name.
func readObject(path, kind, name string) (object, error) {
	content, err := readFile(path)
	if err != nil {
		return object{}, err
	}
	documents, err := manifest.Documents(text.Decode(content))
	if err != nil {
		return object{}, inFile(path, err)
	}
	objects, err := collect(documents, kind, "")
	if err != nil {
		return object{}, inFile(path, err)
	}

	var ids []string
	for _, o := range objects {
		ids = append(ids, o.id())
	}
	objects = slices.DeleteFunc(objects, func(o object) bool {
		return name != "" && name != o.Metadata.Name && name != o.id()
	})
	switch {
	case len(objects) == 1:
		return objects[0], nil
	case len(ids) == 0:
		return object{}, fmt.Errorf("%s: no document has %q", path, "kind: "+kind)
	case kind != "Ingress":
		return object{}, fmt.Errorf("%s: keep only one %s of %q", path, kind, ids)
	}
	return object{}, fmt.Errorf("%s: --ingress-name must choose exactly one of %q", path, ids)
}

// collect returns the documents of the kind, and such items of the lists that
// `kubectl get` prints. implied is the kind of a document that names none.
func collect(documents []*yaml.Node, kind, implied string) (objects []object, err error) {
	for _, document := range documents {
		if document.Kind != yaml.MappingNode {
			continue
		}
		var head struct {
			Kind  string
			Items yaml.Node
		}
		if err := document.Decode(&head); err != nil {
			return nil, err
		}
		var found []object
		switch cmp.Or(head.Kind, implied) {
		case kind:
			found = make([]object, 1)
			err = document.Decode(&found[0])
		case "List", kind + "List":
			found, err = collect(head.Items.Content, kind, strings.TrimSuffix(head.Kind, "List"))
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
