package main

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// printManifests writes objects as YAML for kubectl apply.
func printManifests(w io.Writer, objects ...runtime.Object) error {
	for _, object := range objects {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		delete(fields, "status")
		text, err := yaml.Marshal(fields)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

func warn(stderr io.Writer, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "warning:", warning)
	}
}
