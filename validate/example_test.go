package validate_test

import (
	"fmt"
	"log"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

var probeKind = validate.Kind{Group: "example.com", Version: "v1", Kind: "Probe", Plural: "probes"}

var probeRules = validate.MustDeclare(probeKind,
	validate.Field("spec.target", validate.Required(), validate.HostPort()).FlowsTo("the Dialer"),
	validate.Field("spec.timeout", validate.Duration(time.Minute)).FlowsTo("a deadline"),
	validate.Status("status.phase", "written, never read", validate.RiskLow),
)

const probeCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Probe, plural: probes}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              target: {type: string}
              timeout: {type: string, default: 5s}
              proxy: {type: string}
          status:
            type: object
            properties:
              phase: {type: string}
`

func probe(namespace string, spec map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": namespace}, "spec": spec}}
}

func Example() {
	for _, err := range probeRules.Check(probe("team-a", map[string]any{"target": "127.1:80", "timeout": "1h"})) {
		fmt.Println(err)
	}
	// Output:
	// spec.target: Invalid value: "127.1:80": the host ends in a number but is not an IPv4 address; write four decimal numbers from 0 to 255 without leading zeros
	// spec.timeout: Invalid value: "1h": must be a duration above zero and up to 1m, written with the units h, m, s and ms, as in 1h30m
}

func ExampleResource_CheckUpdate() {
	old := probe("team-a", map[string]any{"target": "db.example.com:5432", "timeout": "1h"})
	updated := probe("team-a", map[string]any{"target": "db.example.com:5433", "timeout": "1h"})
	fmt.Println(len(probeRules.Check(updated)), len(probeRules.CheckUpdate(updated, old)))
	// Output: 1 0
}

func ExamplePermittedBy() {
	policy := netutil.Policy{
		Posture: netutil.AllowlistOnly(),
		Scopes:  map[string]allowlist.List{"team-a": allowlist.MustParse("*.team-a.svc:5432")},
	}
	rules, err := probeRules.With(validate.Field("spec.target", validate.PermittedBy(policy)))
	if err != nil {
		log.Fatal(err)
	}
	spec := map[string]any{"target": "db.team-a.svc:5432"}
	fmt.Println(rules.Check(probe("team-a", spec)))
	fmt.Println(rules.Check(probe("team-b", spec)))
	// Output:
	// []
	// [spec.target: Forbidden: the value is not a permitted destination; use one that is, or ask an administrator to list it]
}

func ExampleDestinationPermittedBy() {
	policy := netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("github.com:22, *.kafka.svc:9092")}
	rule := validate.DestinationPermittedBy(policy, validate.Form{URL: true, HostPort: true, UserInfo: true, List: true})
	for _, value := range []string{"ssh://git@github.com/org/repo", "https://github.com/org/repo", "a.kafka.svc:9092, b.kafka.svc:9092"} {
		fmt.Println(len(rule.Check(field.NewPath("address"), value)) == 0, value)
	}
	// Output:
	// true ssh://git@github.com/org/repo
	// false https://github.com/org/repo
	// true a.kafka.svc:9092, b.kafka.svc:9092
}

func ExampleDeclaration_Unless() {
	rules := validate.MustDeclare(probeKind, validate.Field("spec.address", validate.URL("https")).Unless("spec.type", "pubsub"))
	fmt.Println(rules.Check(probe("team-a", map[string]any{"type": "pubsub", "address": "my-project"})))
	fmt.Println(rules.Check(probe("team-a", map[string]any{"type": "slack", "address": "my-project"})))
	// Output:
	// []
	// [spec.address: Invalid value: "my-project": must start with https://]
}

func ExampleResource_Admission() {
	admission, err := probeRules.Admission(&validate.AdmissionOptions{
		Actions: []admissionv1.ValidationAction{admissionv1.Warn},
		CRD:     []byte(probeCRD),
	})
	if err != nil {
		log.Fatal(err)
	}
	// admission.YAML() is the file for kubectl apply.
	fmt.Println(admission.Policy.Name, admission.Binding.Spec.ValidationActions)
	// Output: probes.example.com [Warn]
}

func ExampleResource_PatchCRD() {
	rules := validate.MustDeclare(probeKind, validate.Field("spec.targets", validate.HostPort()))
	_, err := rules.PatchCRD([]byte(probeCRD))
	fmt.Println(err)
	// Output: spec.targets: is declared, but the CRD has no such field; correct the path, or generate the CRD again
}

func ExampleResource_CheckCoverage() {
	fmt.Println(probeRules.CheckCoverage([]byte(probeCRD)))
	// Output: spec.proxy: has no rule; give it one, or say why not with PassThrough or Unchecked
}

func ExampleCustom() {
	type position struct{ X, Y int64 }
	rule := validate.Custom("must not be the origin", func(p position) bool { return p != position{} },
		&validate.CEL{Expression: "self.X != 0 || self.Y != 0"})
	fmt.Println(rule.Check(field.NewPath("position"), position{}))
	// Output: [position: Invalid value: must not be the origin]
}

func ExampleSourceRanges() {
	annotations := map[string]string{"nginx.ingress.kubernetes.io/allowlist-source-range": "10.0.0.0/8 192.168.0.0/16"}
	fmt.Println(validate.SourceRanges(denycode.AnnotationReader{}).Check(field.NewPath("annotations"), annotations))
	// Output: [annotations[nginx.ingress.kubernetes.io/allowlist-source-range]: Invalid value: "10.0.0.0/8 192.168.0.0/16": a comma is missing after "10.0.0.0/8"]
}

func ExampleParseHours() {
	fmt.Println(validate.ParseHours("22-1, 9"))
	// Output: [0 1 9 22 23] <nil>
}
