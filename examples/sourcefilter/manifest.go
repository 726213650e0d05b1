package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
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
	text, err := readFile(path)
	if err != nil {
		return object{}, err
	}
	var objects []object
	for decoder := yaml.NewDecoder(strings.NewReader(text)); err == nil; {
		var document yaml.Node
		if err = decoder.Decode(&document); err == nil {
			objects, err = collect(objects, document.Content[0], kind)
		}
	}
	if !errors.Is(err, io.EOF) {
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

// collect appends a document of the kind, or such items of the List that
// `kubectl get` prints.
func collect(objects []object, document *yaml.Node, kind string) ([]object, error) {
	if document.Kind != yaml.MappingNode {
		return objects, nil
	}
	var head struct {
		Kind  string
		Items yaml.Node
	}
	err := document.Decode(&head)
	if err != nil {
		return nil, err
	}
	switch head.Kind {
	case kind:
		var o object
		err = document.Decode(&o)
		objects = append(objects, o)
	case "List", kind + "List":
		for _, item := range head.Items.Content {
			if objects, err = collect(objects, item, kind); err != nil {
				break
			}
		}
	}
	return objects, err
}
