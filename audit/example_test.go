package audit_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/manifest"
)

func ExampleRead() {
	objects, err := manifest.Read(strings.NewReader(crdWith("url: {type: string}, retries: {type: integer}, proxySecretName: {type: string}")))
	if err != nil {
		log.Fatal(err)
	}
	crds, err := audit.Read(objects)
	if err != nil {
		log.Fatal(err)
	}
	for _, field := range crds[0].Fields {
		fmt.Println(field.Path, field.Role)
	}
	// Output:
	// spec.proxySecretName indirect
	// spec.url destination
}
