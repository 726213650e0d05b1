package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/config"
	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/netutil"
)

const (
	listedName   = "gnb.ran.test"
	unlistedName = "vault.corp.test"
)

// A world is everything that the demo runs.
type world struct {
	gnb     *gnbsim.Server
	frame   atomic.Pointer[string] // the last that the gNB received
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

func (w *world) start(ctx context.Context) (err error) {
	w.gnb, err = gnbsim.Start(gnbsim.Options{OnRequest: func(_ context.Context, request, _ []byte) error {
		w.frame.Store(new(string(request)))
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
	if w.dns, err = dnstest.Start(); err != nil {
		return err
	}
	w.stops = append(w.stops, w.dns.Close)
	w.dns.Set(unlistedName, w.decoy.addr.Addr().String())
	w.allowed = fmt.Sprintf("%s, %s", w.gnb.Addr(), listedName)

	dir, err := os.MkdirTemp("", "dialfence-demo")
	if err != nil {
		return err
	}
	w.stops = append(w.stops, func() { _ = os.RemoveAll(dir) })
	cluster, stop, err := startAPIServer(dir)
	if err != nil {
		return err
	}
	w.stops = append(w.stops, stop)
	crd, err := config.CRDWithoutEndpointRules()
	if err != nil {
		return err
	}
	if err := installCRD(ctx, cluster, crd); err != nil {
		return err
	}

	mgr, _, err := controller.New(cluster, manager.Options{
		MapperProvider: staticMapper,
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     ctrlconfig.Controller{SkipNameValidation: new(true)},
	}, controller.Options{Policy: w.policy(), Resolver: w.dns.Resolver(), Refresh: time.Hour})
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

// apply creates a resource for a geostationary satellite, and returns the reason of its condition.
func (w *world) apply(ctx context.Context, name, endpoint string) (string, error) {
	cfg := &v1alpha1.NTNCellConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ran", Name: name},
		Spec: v1alpha1.Spec{
			Provider: v1alpha1.Provider{RemoteControl: v1alpha1.RemoteControl{Endpoint: endpoint}},
			CellID:   v1alpha1.CellID{PLMN: gnbsim.DefaultCell.PLMN, NCI: gnbsim.DefaultCell.NCI},
			NTN:      v1alpha1.NTN{ULSyncValidityDur: 30, EphemerisECEF: &v1alpha1.EphemerisECEF{PosX: 32433846}},
		},
	}
	if err := w.tenant.Create(ctx, cfg); err != nil {
		return "", err
	}
	var condition *metav1.Condition
	err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := w.tenant.Get(ctx, client.ObjectKeyFromObject(cfg), cfg)
		condition = meta.FindStatusCondition(cfg.Status.Conditions, v1alpha1.ConditionPushed)
		return condition != nil, err
	})
	if err != nil {
		return "", errors.Join(errors.New("the resource got no condition"), err)
	}
	return condition.Reason, nil
}
