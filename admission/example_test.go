package admission_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
)

func ExampleGenerate() {
	objects, err := manifest.Read(strings.NewReader(hookCRD))
	if err != nil {
		log.Fatal(err)
	}
	crds, err := admission.ReadCRDs(objects)
	if err != nil {
		log.Fatal(err)
	}
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("hooks.slack.com:443")}
	result, err := admission.Generate(crds, policy, &admission.Options{Fields: []admission.Field{
		{Path: "spec.url", Form: admission.URL, Immutable: true},
		{Path: "spec.proxySecretRef", Forbidden: true},
	}})
	if err != nil {
		log.Fatal(err)
	}
	// result.YAML() is the file for kubectl apply.
	fmt.Println(result.Policies[0].Policy.Name)
	fmt.Println(strings.Join(result.Guarded, "\n"))
	// Output:
	// dialfence.hooks.example.com
	// Hook spec.url: url, immutable
	// Hook spec.proxySecretRef: forbidden
}
