package controller

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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

	b := builder.ControllerManagedBy(mgr).Named(Name).
		For(&v1alpha1.NTNCellConfig{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: needsReconcile})).
		WatchesRawSource(&r.queue).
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

// needsReconcile ignores status writes. It compares UIDs because, after a gap in the
// watch, a recreated resource arrives as an update, perhaps with the same generation.
func needsReconcile(e event.UpdateEvent) bool {
	before, after := e.ObjectOld, e.ObjectNew
	return before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID() ||
		before.GetAnnotations()[v1alpha1.RetryAnnotation] != after.GetAnnotations()[v1alpha1.RetryAnnotation]
}

// A workQueue lets a fetch or a policy change cause a reconcile. It is a source
// of the controller, which calls Start once it is the leader.
type workQueue struct {
	enqueue atomic.Pointer[func(reconcile.Request)]
}

func (q *workQueue) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	q.enqueue.Store(new(queue.Add))
	return nil
}

func (q *workQueue) String() string { return "fetches and policy changes" }

// add does nothing before Start, since every resource is reconciled after it.
func (q *workQueue) add(name types.NamespacedName) {
	if enqueue := q.enqueue.Load(); enqueue != nil {
		(*enqueue)(reconcile.Request{NamespacedName: name})
	}
}

// reconcileAll enqueues every resource that has been reconciled before.
func (r *Reconciler) reconcileAll() {
	for _, name := range r.states.names() {
		r.queue.add(name)
	}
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
