package main

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/netutil"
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

// unrestrictedWarning is shown wherever the policy confines nothing.
const unrestrictedWarning = "Every destination is permitted: whoever can write an NTNCellConfig can make the controller connect to any address, " +
	"cloud metadata included. Set --" + allowFlag + "."

func warnIfUnrestricted(stderr io.Writer, p netutil.Policy) {
	if p.Posture == netutil.Unrestricted() {
		fmt.Fprintln(stderr, "warning:", unrestrictedWarning)
	}
}
