package controller

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/config"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/kubetest"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

// startCluster starts a real API server. Its CRD has no rule for the endpoint,
// so that every spelling reaches the controller.
func startCluster(t *testing.T) *rest.Config {
	crd, err := config.CRDWithoutEndpointRules()
	require.NoError(t, err)
	env := &envtest.Environment{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}}
	kubetest.Start(t, env)
	return env.Config
}

// A tenant is a namespace with a controller and a DNS server of its own.
type tenant struct {
	client.Client
	t          *testing.T
	namespace  string
	dns        *dnstest.Server
	reconciler *Reconciler
	cluster    *rest.Config

	mu     sync.Mutex
	routes map[string]netip.AddrPort
	dials  []string
}

func newTenant(t *testing.T, cluster *rest.Config) *tenant {
	scheme, err := newScheme()
	require.NoError(t, err)
	n := &tenant{t: t, cluster: cluster, routes: map[string]netip.AddrPort{}}
	n.Client, err = client.New(cluster, client.Options{Scheme: scheme})
	require.NoError(t, err)
	n.namespace = celltest.Namespace(t, n)
	n.dns, err = dnstest.Start()
	require.NoError(t, err)
	t.Cleanup(n.dns.Close)
	return n
}

func allowOnly(list string) netutil.Policy {
	return netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(list)}
}

// unrestricted is the policy of a blank allowlist.
var unrestricted = netutil.Policy{Posture: AllButMetadata()}

// start runs the controller until the test ends.
func (n *tenant) start(policy netutil.Policy) {
	mgr, r, err := New(n.cluster, manager.Options{
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{n.namespace: {}}},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	}, Options{Push: egressconfig.Config{Policy: policy}, Resolver: n.dns.Resolver(), Connect: n.connect, Refresh: time.Hour})
	require.NoError(n.t, err)
	n.reconciler = r
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(n.t.Context()) }()
	n.t.Cleanup(func() { require.NoError(n.t, <-stopped) })
}

// route lets the controller reach a server of this test at an address, as a Service's DNAT would.
func (n *tenant) route(address string, server netip.AddrPort) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routes[address] = server
}

// connect records every dial, and sends packets along routes only.
func (n *tenant) connect(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dials = append(n.dials, address)
	server, ok := n.routes[address]
	n.mu.Unlock()
	if !ok {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, server.String())
}

func (n *tenant) dialled() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.dials
}

// cell returns a resource of this namespace with a name of its own.
func (n *tenant) cell(endpoint string) *v1alpha1.NTNCellConfig {
	cfg := celltest.Stationary(n.namespace, "", endpoint)
	cfg.GenerateName = "cell-"
	return cfg
}

func (n *tenant) create(o client.Object) {
	n.t.Helper()
	require.NoError(n.t, n.Create(n.t.Context(), o))
}

func (n *tenant) await(cfg *v1alpha1.NTNCellConfig, reason string) {
	n.t.Helper()
	celltest.Await(n.t, n, cfg, reason)
}

// expect creates cfg and waits for reason.
func (n *tenant) expect(cfg *v1alpha1.NTNCellConfig, reason string) *v1alpha1.NTNCellConfig {
	n.t.Helper()
	n.create(cfg)
	n.await(cfg, reason)
	return cfg
}
