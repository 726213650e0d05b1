package condition_test

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/condition"
)

func ExampleFromOutcome() {
	policy := netutil.Policy{Posture: netutil.PublicOnly()}
	var conditions []metav1.Condition
	for generation, target := range []string{"10.96.0.1:443", "example.com:443"} {
		outcome := denycode.Describe(policy.Check(target))
		meta.SetStatusCondition(&conditions, condition.FromOutcome("Ready", int64(generation), outcome))
		c := conditions[0]
		fmt.Println(c.ObservedGeneration, c.Type, c.Status, c.Reason+":", c.Message)
	}
	// Output:
	// 0 Ready False DestinationNotAllowed: The destination is not allowed. Check its spelling, or ask the administrator to permit it.
	// 1 Ready True Connected: The connection succeeded.
}
