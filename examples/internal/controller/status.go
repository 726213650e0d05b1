package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

// errSuperseded means that the resource was edited or deleted during a reconcile.
var errSuperseded = errors.New("the resource has changed")

// report gives the cause to the admin, and the rest of a verdict to the tenant.
func (r *Reconciler) report(ctx context.Context, cfg *v1alpha1.NTNCellConfig, rec *record, v verdict) error {
	if v.reason == "" {
		return nil
	}
	if v.cause != nil {
		log.FromContext(ctx).Info("Not pushed", "reason", v.reason, "cause", v.cause.Error(), "retryAfter", v.after.String())
	}
	status, eventType := metav1.ConditionFalse, corev1.EventTypeWarning
	switch v.reason {
	case v1alpha1.ReasonPushed:
		status, eventType = metav1.ConditionTrue, corev1.EventTypeNormal
	case v1alpha1.ReasonPending:
		eventType = corev1.EventTypeNormal
	}
	now := time.Now()
	rec.expireNotes(now)
	meta.SetStatusCondition(&rec.status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionPushed, Status: status, Reason: v.reason, Message: v.message,
		ObservedGeneration: cfg.Generation, LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
	})
	if err := r.writeStatus(ctx, cfg, rec); err != nil {
		return err
	}
	if rec.announced != v.reason {
		rec.announced = v.reason
		log.FromContext(ctx).Info("Condition changed", "reason", v.reason)
		if r.events != nil {
			r.events.Eventf(cfg, nil, eventType, v.reason, "Push", "%s", v.message)
		}
	}
	return nil
}

// writeStatus replaces the whole status with the record's, if the spec is still
// the one in cfg. It names no resourceVersion, so neither a lagging cache nor a
// change of labels can make it fail.
func (r *Reconciler) writeStatus(ctx context.Context, cfg *v1alpha1.NTNCellConfig, rec *record) error {
	if equality.Semantic.DeepEqual(rec.status, rec.written) && equality.Semantic.DeepEqual(rec.status, cfg.Status) {
		return nil
	}
	status, err := json.Marshal(rec.status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},`+
		`{"op":"test","path":"/metadata/generation","value":%d},`+
		`{"op":"add","path":"/status","value":%s}]`, cfg.UID, cfg.Generation, status)

	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	target := &v1alpha1.NTNCellConfig{ObjectMeta: metav1.ObjectMeta{Namespace: cfg.Namespace, Name: cfg.Name}}
	switch err := r.client.Status().Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch)); {
	case apierrors.IsNotFound(err) || apierrors.IsInvalid(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueInvalid):
		return fmt.Errorf("%w: %w", errSuperseded, err) // a failed test has no cause in a field
	case err != nil:
		return fmt.Errorf("writing status: %w", err)
	}
	rec.written = *rec.status.DeepCopy()
	cfg.Status = *rec.status.DeepCopy()
	return nil
}
