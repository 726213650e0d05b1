package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/config"
	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

const (
	namespace = "ran"

	listedName   = "gnb.ran.test"
	unlistedName = "vault.corp.test"
	sourceName   = "wiki.corp.test"

	noradID = 99001 // of a made-up satellite
	refresh = 3 * time.Second
)

// The gNB has one cell for each half of the demo.
var (
	pushCell  = gnbsim.DefaultCell
	fetchCell = ocudu.Cell{PLMN: pushCell.PLMN, NCI: pushCell.NCI + 1}
)

// A world is everything that the demo runs.
type world struct {
	gnb     *gnbsim.Server
	frames  chan []byte     // the first few that the gNB received
	mirror  *loopbackServer // serves orbital elements
	decoy   *loopbackServer
	dns     *dnstest.Server
	allowed string
	tenant  client.Client

	stops []func()
}

func (w *world) stop() {
	for _, stop := range slices.Backward(w.stops) {
		stop()
	}
}

func (w *world) start(ctx context.Context) error {
	if err := w.startServers(); err != nil {
		return err
	}
	cluster, err := w.startCluster(ctx)
	if err != nil {
		return err
	}
	return w.startController(ctx, cluster)
}

func (w *world) startServers() (err error) {
	w.frames = make(chan []byte, 16)
	w.gnb, err = gnbsim.Start(gnbsim.Options{Cells: []ocudu.Cell{pushCell, fetchCell}, OnRequest: func(_ context.Context, request, _ []byte) error {
		select {
		case w.frames <- request:
		default:
		}
		return nil
	}})
	if err != nil {
		return err
	}
	w.stops = append(w.stops, func() { w.gnb.Close() })
	if w.decoy, err = serveLoopback(http.NotFoundHandler()); err != nil {
		return err
	}
	w.stops = append(w.stops, func() { w.decoy.Close() })
	elements := ommtest.JSON(ommtest.LowOrbit(noradID, time.Now().Add(-time.Hour)))
	if w.mirror, err = serveLoopback(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, elements) })); err != nil {
		return err
	}
	w.stops = append(w.stops, func() { w.mirror.Close() })
	if w.dns, err = dnstest.Start(); err != nil {
		return err
	}
	w.stops = append(w.stops, w.dns.Close)
	w.dns.Set(unlistedName, w.decoy.addr.Addr().String())
	w.dns.Set(sourceName, w.decoy.addr.Addr().String())
	w.allowed = fmt.Sprintf("%s, %s", w.gnb.Addr(), listedName)
	return nil
}

func (w *world) startCluster(ctx context.Context) (*rest.Config, error) {
	dir, err := os.MkdirTemp("", "dialfence-demo")
	if err != nil {
		return nil, err
	}
	w.stops = append(w.stops, func() { _ = os.RemoveAll(dir) })
	cluster, stop, err := startAPIServer(dir)
	if err != nil {
		return nil, err
	}
	w.stops = append(w.stops, stop)
	crd, err := config.CRDWithoutEndpointRules()
	if err != nil {
		return nil, err
	}
	return cluster, installCRD(ctx, cluster, crd)
}

func (w *world) startController(ctx context.Context, cluster *rest.Config) error {
	mgr, _, err := controller.New(cluster, manager.Options{
		MapperProvider: staticMapper,
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     ctrlconfig.Controller{SkipNameValidation: new(true)},
	}, controller.Options{
		Push:       egressconfig.Config{Policy: w.policy()},
		Fetch:      egressconfig.Config{Policy: netutil.Policy{Posture: netutil.PublicOnly(), Allow: allowlist.MustParse(w.mirror.addr.String())}},
		FetchStore: &ommtest.MemoryStore{}, // this API server has no ConfigMaps
		Resolver:   w.dns.Resolver(),
		Refresh:    refresh,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := mgr.Start(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "demo: the controller stopped:", err)
		}
	}()
	w.stops = append(w.stops, func() {
		cancel()
		<-stopped
	})
	w.tenant, err = client.New(cluster, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	return err
}

// policy is the one for pushes.
func (w *world) policy() netutil.Policy {
	return netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse(w.allowed)}
}

// rebind lets the listed name pass a check, as a webhook would make one, and
// then points it at the decoy. It returns the address that the check saw, to
// which nothing connects.
func (w *world) rebind(ctx context.Context) (netip.Addr, error) {
	checker, err := netutil.NewDialer(w.policy(), &netutil.Options{Resolver: w.dns.Resolver()})
	if err != nil {
		return netip.Addr{}, err
	}
	w.dns.Set(listedName, "10.20.0.7")
	addrs, err := checker.Resolve(ctx, "tcp", fmt.Sprintf("%s:%d", listedName, w.decoy.addr.Port()))
	w.dns.Set(listedName, w.decoy.addr.Addr().String())
	if err != nil {
		return netip.Addr{}, err
	}
	return addrs[0].Addr(), nil
}

// connections counts what the gNB and the decoy have accepted.
func (w *world) connections() int {
	return w.gnb.Stats().Connections + int(w.decoy.connections.Load())
}

// apply creates a resource, and returns the reason of one of its conditions once it has that.
func (w *world) apply(ctx context.Context, name, endpoint string, cell ocudu.Cell, ntn v1alpha1.NTN, conditionType string) (string, error) {
	cfg := &v1alpha1.NTNCellConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: v1alpha1.Spec{
			Provider: v1alpha1.Provider{RemoteControl: v1alpha1.RemoteControl{Endpoint: endpoint}},
			CellID:   v1alpha1.CellID{PLMN: cell.PLMN, NCI: cell.NCI},
			NTN:      ntn,
		},
	}
	if err := w.tenant.Create(ctx, cfg); err != nil {
		return "", err
	}
	var condition *metav1.Condition
	err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := w.tenant.Get(ctx, client.ObjectKeyFromObject(cfg), cfg)
		condition = meta.FindStatusCondition(cfg.Status.Conditions, conditionType)
		return condition != nil, err
	})
	if err != nil {
		return "", errors.Join(errors.New("the resource got no condition"), err)
	}
	return condition.Reason, nil
}

// waitForPushInStatus waits until a resource's status records a push at or after the given time.
func (w *world) waitForPushInStatus(ctx context.Context, name string, since time.Time) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var cfg v1alpha1.NTNCellConfig
		err := w.tenant.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &cfg)
		return cfg.Status.LastPush != nil && !cfg.Status.LastPush.Time.Time.Before(since), err
	})
}

// A loopbackServer is an HTTP server that counts the connections it accepts.
type loopbackServer struct {
	*http.Server
	addr        netip.AddrPort
	connections atomic.Int64
}

func serveLoopback(handler http.Handler) (*loopbackServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &loopbackServer{addr: listener.Addr().(*net.TCPAddr).AddrPort()}
	s.Server = &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}}
	go s.Serve(listener) //nolint:errcheck // It ends with Close.
	return s, nil
}
