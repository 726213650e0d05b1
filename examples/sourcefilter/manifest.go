package main

import (
	"fmt"
	"os"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/manifest"
)

// readObjects returns the objects of one kind in a manifest. There must be at least one.
func readObjects(path, kind string) ([]manifest.Object, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	objects, err := manifest.Read(f)
	if err != nil {
		return nil, inFile(path, err)
	}
	objects = slices.DeleteFunc(objects, func(o manifest.Object) bool { return o.Kind != kind })
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s: no document has %q", path, "kind: "+kind)
	}
	return objects, nil
}

// readConfigMap returns the data of the one ConfigMap in a manifest.
func readConfigMap(path string) (map[string]string, error) {
	objects, err := readObjects(path, "ConfigMap")
	if err != nil {
		return nil, err
	}
	if len(objects) > 1 {
		var names []string
		for _, o := range objects {
			names = append(names, o.Name)
		}
		return nil, fmt.Errorf("%s: keep only one ConfigMap of %q", path, names)
	}
	data, err := objects[0].Strings("data")
	return data, inFile(path, err)
}

// inspectIngress returns the report on one Ingress in a manifest. If there are several,
// name chooses by name or by namespace/name.
func inspectIngress(controller ingressnginx.Controller, path, name string) (ingressnginx.Report, error) {
	objects, err := readObjects(path, "Ingress")
	if err != nil {
		return ingressnginx.Report{}, err
	}
	ingresses := make([]networkingv1.Ingress, len(objects))
	for i, o := range objects {
		if ingresses[i], err = ingressnginx.DecodeIngress(o); err != nil {
			return ingressnginx.Report{}, inFile(path, err)
		}
	}

	var ids []string
	var chosen []ingressnginx.Report
	for _, report := range controller.Inspect(ingresses) {
		ids = append(ids, report.ID())
		if name == "" || name == report.Name || name == report.ID() {
			chosen = append(chosen, report)
		}
	}
	if len(chosen) != 1 {
		return ingressnginx.Report{}, fmt.Errorf("%s: --ingress-name must choose exactly one of %q", path, ids)
	}
	return chosen[0], nil
}
