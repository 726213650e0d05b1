package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
)

// An ingressInput holds the Ingresses and ConfigMaps of the command's files.
type ingressInput struct {
	ingresses  []networkingv1.Ingress
	configMaps []namedConfigMap
	seen       map[string]bool // the kind and id of each Ingress and ConfigMap so far
}

type namedConfigMap struct {
	id   string // namespace/name
	data map[string]string
}

func (c namedConfigMap) looksLikeControllers() bool {
	return strings.HasSuffix(c.id, "ingress-nginx-controller") || ingressnginx.Controller{ConfigMap: c.data}.HasAccessSettings()
}

func readIngressInput(cmd *cobra.Command, paths []string) (*ingressInput, error) {
	input := &ingressInput{seen: map[string]bool{}}
	for _, path := range paths {
		objects, err := readObjects(cmd, path)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if err := input.add(object); err != nil {
				return nil, inFile(path, err)
			}
		}
	}
	if len(input.ingresses) == 0 {
		return nil, errors.New(`no object has "kind: Ingress"; pass the output of "kubectl get ingress -A -o yaml"`)
	}
	return input, nil
}

func (in *ingressInput) add(object manifest.Object) error {
	if object.Kind != "Ingress" && object.Kind != "ConfigMap" {
		return nil
	}
	id := strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
	if in.seen[object.Kind+" "+id] {
		return fmt.Errorf("line %d: the %s %s is given twice; keep one copy", object.Line(""), object.Kind, text.Quote(id))
	}
	in.seen[object.Kind+" "+id] = true

	if object.Kind == "Ingress" {
		ingress, err := ingressnginx.DecodeIngress(object)
		in.ingresses = append(in.ingresses, ingress)
		return err
	}
	data, err := object.Strings("data")
	in.configMaps = append(in.configMaps, namedConfigMap{id, data})
	return err
}

// controllerConfigMap returns the ConfigMap with the given name or, without a name, the
// one with ingress-nginx's settings or usual name.
func (in *ingressInput) controllerConfigMap(name string) (configMap namedConfigMap, ok bool, err error) {
	found := slices.DeleteFunc(slices.Clone(in.configMaps), func(c namedConfigMap) bool {
		if name != "" {
			return !hasName(c.id, name)
		}
		return !c.looksLikeControllers()
	})
	switch {
	case len(found) == 1:
		return found[0], true, nil
	case len(found) == 0 && name == "":
		return namedConfigMap{}, false, nil
	case len(found) == 0:
		return namedConfigMap{}, false, fmt.Errorf("--configmap: the input has no ConfigMap %s; pass its file as an argument, and its name here", text.Quote(name))
	}
	var ids []string
	for _, c := range found {
		ids = append(ids, c.id)
	}
	return namedConfigMap{}, false, fmt.Errorf("several ConfigMaps may be the controller's; choose one of %q with --configmap, and its Ingresses with --ingress-class", ids)
}

// hasName reports whether id, a namespace/name, is the given name or namespace/name.
func hasName(id, name string) bool { return id == name || strings.HasSuffix(id, "/"+name) }

// inspect returns the reports on the Ingresses of a class that have a name. "" stands for any.
func (in *ingressInput) inspect(controller ingressnginx.Controller, class, name string) ([]ingressnginx.Report, error) {
	ingresses := slices.DeleteFunc(slices.Clone(in.ingresses), func(ingress networkingv1.Ingress) bool {
		own := ingressnginx.Class(&ingress)
		return class != "" && own != "" && own != class
	})
	if len(ingresses) == 0 {
		return nil, fmt.Errorf("--ingress-class: no Ingress has the class %s", text.Quote(class))
	}
	// Select by name afterwards, so that the report still mentions the others on its host.
	reports := slices.DeleteFunc(controller.Inspect(ingresses), func(r ingressnginx.Report) bool {
		return name != "" && !hasName(r.ID(), name)
	})
	if len(reports) == 0 {
		return nil, fmt.Errorf("--ingress-name: the input has no Ingress %s", text.Quote(name))
	}
	return reports, nil
}
