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
	var config egressconfig.Config
	config.BindFlags(flag.CommandLine, "egress")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err == nil {
		err = run(ctrl.SetupSignalHandler(), mgr, &config, netutil.Options{})
	}
	if err != nil {
		log.Fatal(err)
	}
}

// run runs the operator until ctx ends. A test passes a fake network in dialerOptions.
func run(ctx context.Context, mgr ctrl.Manager, config *egressconfig.Config, dialerOptions netutil.Options) error {
	dialerOptions.RedactErrors = true
	egress, err := config.New(&egressconfig.Options{Dialer: dialerOptions})
	if err != nil {
		return err
	}
	if err := mgr.Add(egress); err != nil { // reloads the policy file
		return err
	}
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
	err := fetch(ctx, r.egress.Client(probe.Namespace), probe.Spec.URL)
	outcome, retry := denycode.Describe(err), time.Minute
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("The probe failed", "cause", netutil.Unredact(err))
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
