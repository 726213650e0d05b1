package manifest_test

import (
	"fmt"
	"log"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/manifest"
)

func ExampleRead() {
	objects, err := manifest.Read(strings.NewReader(`kind: List
items:
- kind: ConfigMap
- kind: Service
  metadata: {name: gnb}
  spec:
    clusterIP: 10.96.0.7
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range objects {
		if object.Kind != "Service" {
			continue
		}
		var service corev1.Service
		if err := object.Decode(&service); err != nil {
			log.Fatal(err)
		}
		fmt.Println(service.Name, "is at", service.Spec.ClusterIP, "on line", object.Line("spec.clusterIP"))
	}
	// Output: gnb is at 10.96.0.7 on line 7
}
