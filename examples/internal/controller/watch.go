package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/fairqueue"
)

const serviceIndex = "serviceRef.name"

// watch registers r with mgr, and sets up the events that cause a reconcile.
func (r *Reconciler) watch(mgr manager.Manager) error {
	if err := awaitCRD(mgr.GetRESTMapper()); err != nil {
		return err
	}
	err := mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.NTNCellConfig{}, serviceIndex, func(o client.Object) []string {
		if ref := o.(*v1alpha1.NTNCellConfig).Spec.Provider.RemoteControl.ServiceRef; ref != nil {
			return []string{ref.Name}
		}
		return nil
	})
	if err != nil {
		return err
	}

	// A status write must not cause a reconcile. After a gap in the watch, a
	// recreated resource arrives as an update, perhaps with the same generation.
	specChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
	}}
	b := builder.ControllerManagedBy(mgr).Named(Name).
		For(&v1alpha1.NTNCellConfig{}, builder.WithPredicates(specChanged)).
		WatchesRawSource(source.Channel(r.policyChanged, handler.EnqueueRequestsFromMapFunc(
			func(ctx context.Context, _ client.Object) []reconcile.Request { return r.requests(ctx) }))).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 10*time.Second),
			NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
				return fairqueue.New(name, limiter, workersPerNamespace)
			},
		})

	// An API server for custom resources alone, like the demo's, has neither Services nor Events.
	switch _, err := mgr.GetRESTMapper().RESTMapping(schema.GroupKind{Kind: "Service"}, "v1"); {
	case err == nil:
		r.events = mgr.GetEventRecorder(Name)
		b.Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return r.requests(ctx, client.InNamespace(o.GetNamespace()), client.MatchingFields{serviceIndex: o.GetName()})
		}))
	case !meta.IsNoMatchError(err):
		return err
	}
	return b.Complete(r)
}

// awaitCRD allows for a CRD that was applied a moment ago, and is not in discovery yet.
func awaitCRD(mapper meta.RESTMapper) error {
	err := retry.OnError(wait.Backoff{Duration: 500 * time.Millisecond, Steps: 20}, meta.IsNoMatchError, func() error {
		_, err := mapper.RESTMapping(v1alpha1.GroupVersion.WithKind("NTNCellConfig").GroupKind(), v1alpha1.GroupVersion.Version)
		return err
	})
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the NTNCellConfig CRD is not installed; apply examples/config/crd first: %w", err)
	}
	return err
}

func (r *Reconciler) requests(ctx context.Context, opts ...client.ListOption) []reconcile.Request {
	var list v1alpha1.NTNCellConfigList
	if err := r.client.List(ctx, &list, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the resources to reconcile")
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}
