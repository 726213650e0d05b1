// Command minimal is a complete operator that fetches the URL in each Probe, but
// only where the admin's egress policy permits. docs/getting-started.md explains it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/condition"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

var probes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "minimal_probes_total", Help: "Probes, by the reason of their condition.",
}, []string{"reason"})

func main() {
	options := ctrl.Options{Scheme: newScheme()}
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "the address that serves /metrics; 0 is none")
	config := bindEgressFlags(flag.CommandLine)
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err == nil {
		err = run(ctrl.SetupSignalHandler(), mgr, config, nil)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// bindEgressFlags presets Off, so that users who set no flag see no change.
func bindEgressFlags(flags *flag.FlagSet) *egressconfig.Config {
	config := &egressconfig.Config{Mode: egressconfig.Off}
	config.Proxy.FromEnvironment = true // keep following HTTPS_PROXY under a policy
	config.BindFlags(flags, "egress")
	return config
}

// run runs the operator until ctx ends. A test passes a fake network in options.
func run(ctx context.Context, mgr ctrl.Manager, config *egressconfig.Config, options *egressconfig.Options) error {
	egress, err := config.New(options)
	if err != nil {
		return err
	}
	if err := mgr.Add(egress); err != nil { // reloads the policy file
		return err
	}
	restore := egress.GuardDefaultTransport() // for SDKs that take no client
	defer restore()

	r := &reconciler{mgr.GetClient(), egress}
	err = ctrl.NewControllerManagedBy(mgr).
		For(&Probe{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Func(r.watchPolicy)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

type reconciler struct {
	client.Client
	egress *egressconfig.Egress
}

// watchPolicy reconciles every Probe again when the policy changes.
func (r *reconciler) watchPolicy(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.egress.OnChange(func() {
		var list ProbeList
		if err := r.List(ctx, &list); err != nil {
			ctrl.Log.Error(err, "Cannot list the Probes")
		}
		for _, probe := range list.Items {
			queue.Add(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&probe)})
		}
	})
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var probe Probe
	if err := r.Get(ctx, req.NamespacedName, &probe); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	httpClient, err := r.egress.ClientFor(egressconfig.Resource{Scope: probe.Namespace, Proxy: probe.Spec.Proxy})
	if err == nil {
		err = fetch(ctx, httpClient, probe.Spec.URL)
	}
	outcome, retry := denycode.Describe(err), time.Minute
	if err != nil {
		retry = outcome.RetryAfter
	}

	reachable := condition.FromOutcome("Reachable", probe.Generation, outcome)
	probes.WithLabelValues(reachable.Reason).Inc()
	if meta.SetStatusCondition(&probe.Status.Conditions, reachable) {
		if err := r.Status().Update(ctx, &probe); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: retry}, nil
}

// fetch succeeds if the server responds, with any status.
func fetch(ctx context.Context, httpClient *http.Client, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fmt.Errorf("%w: spec.url is malformed", netutil.ErrInvalidTarget)
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
