// Package condition turns the outcome of a connection into a Kubernetes status
// condition that a tenant may read:
//
//	outcome := denycode.Describe(err)
//	meta.SetStatusCondition(&obj.Status.Conditions, condition.FromOutcome("Ready", obj.Generation, outcome))
//	return ctrl.Result{RequeueAfter: outcome.RetryAfter}, r.Status().Update(ctx, obj)
//
// It is a package of its own so that netutil and denycode link nothing from k8s.io.
package condition

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/denycode"
)

// ReasonConnected is the reason of the condition for a success.
const ReasonConnected = "Connected"

// FromOutcome returns the condition for an outcome of denycode.Describe. It is
// True for the zero Outcome, which stands for no error. Otherwise it is False,
// with the outcome's reason and message. generation is that of the object.
//
// LastTransitionTime is left for meta.SetStatusCondition to fill in.
func FromOutcome(conditionType string, generation int64, outcome denycode.Outcome) metav1.Condition {
	c := metav1.Condition{Type: conditionType, ObservedGeneration: generation}
	if outcome == (denycode.Outcome{}) {
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, ReasonConnected, "The connection succeeded."
	} else {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, outcome.Reason, outcome.Message
	}
	return c
}
