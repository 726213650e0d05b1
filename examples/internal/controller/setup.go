package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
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
	"github.com/dialfence/dialfence/examples/internal/ommcache"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

const (
	// Name is the controller's name in Events, metrics and its Lease.
	Name = "ntn-controller"

	// DefaultRefresh is how often a resource without an epoch is pushed again.
	DefaultRefresh = time.Minute
	// DefaultTimeout limits a lookup, and a push from connection to reply.
	DefaultTimeout = 5 * time.Second

	// A worker mostly waits for a gNB, so there can be many.
	workers             = 128
	workersPerNamespace = 32
)

// Options configure a Reconciler.
type Options struct {
	// Push says where pushes may go, and Fetch where elements may come from.
	// The scopes of both policies are named after namespaces.
	Push, Fetch egressconfig.Config
	// Resolver and Connect are those of netutil.Options, for both Dialers.
	Resolver netutil.Resolver
	Connect  func(ctx context.Context, network, address string) (net.Conn, error)

	// Namespace is the controller's own. Its ConfigMaps hold the state of the fetches.
	Namespace string
	// FetchStore, if not nil, is used instead of those ConfigMaps.
	FetchStore ommcache.Store

	// Refresh and Timeout default to DefaultRefresh and DefaultTimeout.
	Refresh, Timeout time.Duration
	// Metrics receives the controller's metrics, if it is not nil.
	Metrics prometheus.Registerer
}

// A Reconciler pushes NTNCellConfigs to their gNBs.
type Reconciler struct {
	client   client.Client        // reads from the cache
	secrets  client.Reader        // reads from the API server
	events   events.EventRecorder // nil if the API server has only custom resources
	apiCalls callLimiter
	metrics  *metrics

	pushEgress, fetchEgress *egressconfig.Egress
	policyVersion           atomic.Uint64 // counts the changes of the push policy and its candidate
	sources                 *ommcache.Cache
	queue                   workQueue

	refresh, timeout time.Duration

	states    resourceStates
	recovery  sync.Mutex
	recovered bool
}

// newScheme returns the kinds that the controller uses.
func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, v1alpha1.AddToScheme)
	return scheme, kinds.AddToScheme(scheme)
}

// New returns a manager with a Reconciler in it. It sets the scheme and the
// cache of managerOptions; the rest is the caller's.
func New(config *rest.Config, managerOptions manager.Options, opts Options) (manager.Manager, *Reconciler, error) {
	var err error
	if managerOptions.Scheme, err = newScheme(); err != nil {
		return nil, nil, err
	}
	managerOptions.Cache.DefaultTransform = stripObject
	managerOptions.Cache.NewInformer = newPagingInformer
	mgr, err := manager.New(config, managerOptions)
	if err != nil {
		return nil, nil, err
	}
	if opts.FetchStore == nil {
		opts.FetchStore = configMapStore{mgr.GetAPIReader(), mgr.GetClient(), opts.Namespace}
	}
	r, err := newReconciler(opts)
	if err != nil {
		return nil, nil, err
	}
	r.client, r.secrets = mgr.GetClient(), mgr.GetAPIReader()
	return mgr, r, errors.Join(mgr.Add(r.pushEgress), mgr.Add(r.fetchEgress), mgr.Add(r.sources), r.watch(mgr))
}

func newReconciler(opts Options) (*Reconciler, error) {
	r := &Reconciler{
		refresh:  cmp.Or(opts.Refresh, DefaultRefresh),
		timeout:  cmp.Or(opts.Timeout, DefaultTimeout),
		apiCalls: make(callLimiter, maxAPICalls),
		states:   resourceStates{byName: map[types.NamespacedName]*resourceState{}},
	}
	var err error
	if r.metrics, err = newMetrics(opts.Metrics, &r.states); err != nil {
		return nil, err
	}
	if r.pushEgress, err = opts.Push.New(r.egressOptions(opts, pushPath, r.observePush)); err != nil {
		return nil, err
	}
	if r.fetchEgress, err = opts.Fetch.New(r.egressOptions(opts, fetchPath, r.metrics.fetchPolicy.observe)); err != nil {
		return nil, err
	}
	r.sources = ommcache.New(ommcache.Options{
		Dialer:  r.fetchEgress.Dialer(),
		Store:   opts.FetchStore,
		Logger:  log.Log.WithName(fetchPath),
		Wake:    r.queue.add,
		OnFetch: r.metrics.countFetch,
	})
	r.pushEgress.OnChange(r.pushPolicyChanged)
	r.fetchEgress.OnChange(r.fetchPolicyChanged)
	r.warnIfUnrestricted()
	return r, nil
}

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
