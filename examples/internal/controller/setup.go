package controller

import (
	"cmp"
	"context"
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
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/fairqueue"
	"github.com/dialfence/dialfence/netutil"
)

const (
	// Name is the controller's name in Events, metrics and its Lease.
	Name = "ntn-controller"

	// DefaultRefresh is how often a stationary satellite is pushed again.
	DefaultRefresh = time.Minute
	// DefaultTimeout bounds a lookup, and a push from connection to reply.
	DefaultTimeout = 5 * time.Second

	// A worker mostly waits for a gNB, so there can be many.
	workers             = 128
	workersPerNamespace = 32

	serviceIndex = "serviceRef.name"
)

// Options configure a Reconciler.
type Options struct {
	// Policy says where pushes may go. Its scopes are named after namespaces.
	Policy netutil.Policy
	// Resolver and Connect are those of netutil.Options.
	Resolver netutil.Resolver
	Connect  func(ctx context.Context, network, address string) (net.Conn, error)
	// Refresh and Timeout default to DefaultRefresh and DefaultTimeout.
	Refresh, Timeout time.Duration
	// Metrics receives the controller's metrics, if it is not nil.
	Metrics prometheus.Registerer
}

// A Reconciler pushes NTNCellConfigs to their gNBs.
type Reconciler struct {
	client  client.Client        // reads from the cache
	secrets client.Reader        // reads from the API server
	events  events.EventRecorder // nil if the API server has only custom resources
	dialer  *netutil.Dialer
	metrics *metrics

	refresh, timeout time.Duration

	policy        atomic.Pointer[netutil.Policy] // the Dialer's, which it would copy on every call
	candidate     atomic.Pointer[netutil.Policy]
	policyVersion atomic.Uint64
	policyChanged chan event.GenericEvent

	ledger    cellqueue.Ledger
	records   records
	recovery  sync.Mutex
	recovered bool
}

// NewScheme returns the kinds that the controller uses.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, v1alpha1.AddToScheme)
	return scheme, kinds.AddToScheme(scheme)
}

// New returns a manager with a Reconciler in it. It sets the scheme and the
// cache of managerOptions; the rest is the caller's.
func New(config *rest.Config, managerOptions manager.Options, opts Options) (manager.Manager, *Reconciler, error) {
	r, err := newReconciler(opts)
	if err != nil {
		return nil, nil, err
	}
	if managerOptions.Scheme, err = NewScheme(); err != nil {
		return nil, nil, err
	}
	managerOptions.Cache.DefaultTransform = slim
	mgr, err := manager.New(config, managerOptions)
	if err != nil {
		return nil, nil, err
	}
	r.client, r.secrets = mgr.GetClient(), mgr.GetAPIReader()
	return mgr, r, r.watch(mgr)
}

func newReconciler(opts Options) (*Reconciler, error) {
	r := &Reconciler{
		refresh:       cmp.Or(opts.Refresh, DefaultRefresh),
		timeout:       cmp.Or(opts.Timeout, DefaultTimeout),
		policyChanged: make(chan event.GenericEvent, 1),
		records:       records{byName: map[client.ObjectKey]*record{}},
	}
	var err error
	if r.metrics, err = newMetrics(opts.Metrics); err != nil {
		return nil, err
	}
	r.dialer, err = netutil.NewDialer(opts.Policy, &netutil.Options{Resolver: opts.Resolver, Connect: opts.Connect, Observe: r.observe})
	if err != nil {
		return nil, err
	}
	r.policy.Store(new(r.dialer.Policy()))
	return r, nil
}

// SetPolicy replaces the policy and has every resource judged again. An error keeps the old one.
func (r *Reconciler) SetPolicy(p netutil.Policy) error {
	if err := r.dialer.SetPolicy(p); err != nil {
		return err
	}
	r.policy.Store(new(r.dialer.Policy()))
	r.rejudge()
	return nil
}

// SetCandidate sets a policy that is not enforced: where it would decide otherwise,
// that is logged and counted. nil removes it. The caller must not change p afterwards.
func (r *Reconciler) SetCandidate(p *netutil.Policy) error {
	if err := r.dialer.SetCandidate(p); err != nil {
		return err
	}
	r.candidate.Store(p)
	r.rejudge()
	return nil
}

func (r *Reconciler) rejudge() {
	r.policyVersion.Add(1)
	select {
	case r.policyChanged <- event.GenericEvent{Object: &v1alpha1.NTNCellConfig{}}:
	default: // one is waiting already
	}
}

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

// slim drops the metadata that is never read, and that a tenant could fill the cache with.
func slim(in any) (any, error) {
	if o, ok := in.(client.Object); ok {
		o.SetManagedFields(nil)
		o.SetAnnotations(nil)
		o.SetLabels(nil)
	}
	return in, nil
}
