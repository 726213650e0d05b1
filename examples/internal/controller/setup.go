package controller

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/netutil"
)

const (
	// Name is the controller's name in Events, metrics and its Lease.
	Name = "ntn-controller"

	// DefaultRefresh is how often a stationary satellite is pushed again.
	DefaultRefresh = time.Minute
	// DefaultTimeout limits a lookup, and a push from connection to reply.
	DefaultTimeout = 5 * time.Second

	// A worker mostly waits for a gNB, so there can be many.
	workers             = 128
	workersPerNamespace = 32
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

	apiCalls  callLimiter
	states    resourceStates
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
	managerOptions.Cache.DefaultTransform = stripObject
	managerOptions.Cache.NewInformer = newPagingInformer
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
		apiCalls:      make(callLimiter, maxAPICalls),
		states:        resourceStates{byName: map[client.ObjectKey]*resourceState{}},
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

// SetPolicy replaces the policy and has every resource checked again. An error keeps the old one.
func (r *Reconciler) SetPolicy(p netutil.Policy) error {
	if err := r.dialer.SetPolicy(p); err != nil {
		return err
	}
	r.policy.Store(new(r.dialer.Policy()))
	r.recheckAll()
	return nil
}

// SetCandidate sets a policy that is not enforced: where it would decide otherwise,
// that is logged and counted. nil removes it. The caller must not change p afterwards.
func (r *Reconciler) SetCandidate(p *netutil.Policy) error {
	if err := r.dialer.SetCandidate(p); err != nil {
		return err
	}
	r.candidate.Store(p)
	r.recheckAll()
	return nil
}

func (r *Reconciler) recheckAll() {
	r.policyVersion.Add(1)
	select {
	case r.policyChanged <- event.GenericEvent{Object: &v1alpha1.NTNCellConfig{}}:
	default: // one is waiting already
	}
}
