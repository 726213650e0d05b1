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
	var generation int64
	for _, target := range []string{"10.96.0.1:443", "example.com:443"} {
		generation++
		outcome := denycode.Describe(policy.Check(target))
		meta.SetStatusCondition(&conditions, condition.FromOutcome("Ready", generation, outcome))
		c := conditions[0]
		fmt.Println(c.ObservedGeneration, c.Type, c.Status, c.Reason+":", c.Message)
	}
	// Output:
	// 1 Ready False DestinationNotAllowed: The destination is not allowed. Check its spelling, or ask the administrator to permit it.
	// 2 Ready True Connected: The connection succeeded.
}
