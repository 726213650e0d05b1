package controller

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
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

// NewScheme returns the kinds that the controller uses.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, v1alpha1.AddToScheme)
	return scheme, kinds.AddToScheme(scheme)
}

// New returns a manager with a Reconciler in it. It sets the scheme and the
// cache of managerOptions; the rest is the caller's.
func New(config *rest.Config, managerOptions manager.Options, opts Options) (manager.Manager, *Reconciler, error) {
	var err error
	if managerOptions.Scheme, err = NewScheme(); err != nil {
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
	if r.fetchEgress, err = opts.Fetch.New(r.egressOptions(opts, fetchPath, r.observeFetch)); err != nil {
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
