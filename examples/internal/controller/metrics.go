package controller

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/netutil"
)

// Every label is from a fixed set: no tenant can add a series.
type metrics struct {
	decisions     *prometheus.CounterVec
	disagreements *prometheus.CounterVec
	pushes        *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) (*metrics, error) {
	m := &metrics{
		decisions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ntn_egress_decisions_total",
			Help: "Verdicts of the policy in force. An address is judged when it is looked up, and again when it is dialled.",
		}, []string{"verdict", "reason", "class"}),
		disagreements: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ntn_egress_candidate_disagreements_total",
			Help: "Verdicts of the candidate policy that differ from those of the policy in force.",
		}, []string{"verdict", "reason"}),
		pushes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ntn_pushes_total",
			Help: "Attempts to push, by the condition reason that they ended in.",
		}, []string{"reason"}),
	}
	if registry == nil {
		return m, nil
	}
	return m, errors.Join(registry.Register(m.decisions), registry.Register(m.disagreements), registry.Register(m.pushes))
}

func verdictLabel(d *netutil.Decision) string {
	if d.Allowed {
		return "allowed"
	}
	return "denied"
}

// observe receives each decision of the Dialer.
func (r *Reconciler) observe(ctx context.Context, d netutil.Decision) {
	r.metrics.decisions.WithLabelValues(verdictLabel(&d), d.Reason.String(), d.Class.String()).Inc()
	if c := r.candidateOf(ctx, &d); c != nil && c.Allowed != d.Allowed {
		r.metrics.disagreements.WithLabelValues(verdictLabel(c), c.Reason.String()).Inc()
		log.FromContext(ctx).Info("The candidate policy disagrees", "inForce", d.String(), "candidate", c.String())
	}
}

// counted counts the attempt that ended in v.
func (r *Reconciler) counted(v verdict) verdict {
	r.metrics.pushes.WithLabelValues(v.reason).Inc()
	return v
}
