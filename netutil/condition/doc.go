// Package condition turns the outcome of a connection into a Kubernetes status
// condition that a tenant may read:
//
//	outcome := denycode.Describe(err)
//	meta.SetStatusCondition(&obj.Status.Conditions, condition.FromOutcome("Ready", obj.Generation, outcome))
//	return ctrl.Result{RequeueAfter: outcome.RetryAfter}, r.Status().Update(ctx, obj)
//
// It is a package of its own so that netutil and denycode link nothing from k8s.io.
package condition
