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
			Help: "Decisions of the policy in force. An address is checked when it is looked up, and again when it is dialled.",
		}, []string{"verdict", "reason", "class"}),
		disagreements: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ntn_egress_candidate_disagreements_total",
			Help: "Decisions of the candidate policy that differ from those of the policy in force.",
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
		r.reportDisagreement(ctx, d.String(), c)
	}
}

// previewCandidate reports it if the candidate policy refuses a destination whose
// push is not due yet. Otherwise the admin would find out only after enforcing it.
func (r *Reconciler) previewCandidate(ctx context.Context, namespace string, dest destination) {
	candidate := r.candidate.Load()
	if candidate == nil {
		return
	}
	for _, d := range dest.clusterIPs {
		if c := r.candidateOf(ctx, &d); c != nil && !c.Allowed {
			r.reportDisagreement(ctx, d.String(), c)
		}
	}
	if dest.clusterIPs == nil {
		if denied, ok := errors.AsType[*netutil.DeniedError](candidate.Scope(namespace).Check(dest.target.String())); ok {
			r.reportDisagreement(ctx, dest.target.String()+" is not ruled out", &denied.Decision)
		}
	}
}

func (r *Reconciler) reportDisagreement(ctx context.Context, inForce string, candidate *netutil.Decision) {
	r.metrics.disagreements.WithLabelValues(verdictLabel(candidate), candidate.Reason.String()).Inc()
	log.FromContext(ctx).Info("The candidate policy disagrees", "inForce", inForce, "candidate", candidate.String())
}

// counted counts the attempt that ended in res.
func (r *Reconciler) counted(res result) result {
	r.metrics.pushes.WithLabelValues(res.reason).Inc()
	return res
}
