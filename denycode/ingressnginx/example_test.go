package ingressnginx_test

import (
	"fmt"
	"log"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/dialfence/dialfence/denycode/ingressnginx"
	"github.com/dialfence/dialfence/manifest"
)

func ExampleController_Inspect() {
	objects, err := manifest.Read(strings.NewReader(`
kind: Ingress
metadata:
  name: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-type: basic
`))
	if err != nil {
		log.Fatal(err)
	}
	ingress, err := ingressnginx.DecodeIngress(objects[0])
	if err != nil {
		log.Fatal(err)
	}

	controller := ingressnginx.Controller{ConfigMap: map[string]string{"whitelist-source-range": "10.0.0.0/8"}}
	for _, report := range controller.Inspect([]networkingv1.Ingress{ingress}) {
		fmt.Println(report.Rules)
		fmt.Println(strings.Join(report.Warnings, "\n"))
	}
	// Output:
	// allow 10.0.0.0/8;
	// deny all;
	// annotation nginx.ingress.kubernetes.io/auth-type: authentication is not carried over; set it up in the new proxy
}
