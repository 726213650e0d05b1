package controller

import (
	"cmp"
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/internal/ommcache"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

// No label takes its value from a resource's spec, so no tenant can add a series.
type metrics struct {
	pushes, fetches, sourceOutcomes *prometheus.CounterVec
	pushPolicy, fetchPolicy         policyMetrics
	fileLoaded                      *prometheus.GaugeVec
}

// policyMetrics count the decisions of one policy.
type policyMetrics struct {
	decisions, disagreements *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, states *resourceStates) (*metrics, error) {
	if registry == nil {
		registry = prometheus.NewRegistry()
	}
	var errs []error
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		errs = append(errs, registry.Register(c))
		return c
	}
	policy := func(prefix, path string) policyMetrics {
		return policyMetrics{
			counter(prefix+"_decisions_total", "Decisions of the "+path+" policy. One connection can cause several.", "verdict", "reason", "class"),
			counter(prefix+"_candidate_disagreements_total", "Decisions of the candidate "+path+" policy that differ from those of the policy in force.", "verdict", "reason"),
		}
	}
	m := &metrics{
		pushes:         counter("ntn_pushes_total", "Outcomes of pushes, by the reason of EphemerisPushed: each attempt, and each time that a resource gets a reason without one.", "reason"),
		fetches:        counter("ntn_fetches_total", "Attempts to fetch a URL, by their result.", "result"),
		sourceOutcomes: counter("ntn_source_outcomes_total", "Times that a resource got a reason of EphemerisFetched.", "reason"),
		pushPolicy:     policy("ntn_egress", pushPath),
		fetchPolicy:    policy("ntn_fetch", fetchPath),
		fileLoaded: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "ntn_policy_file_loaded",
			Help: "1 if the file's present content is the policy in use, and 0 if it is invalid and the last good one stays.",
		}, []string{"file"}),
	}
	return m, errors.Join(append(errs, registry.Register(m.fileLoaded), registry.Register(ageCollector{states}))...)
}

func (m *metrics) countFetch(problem ommcache.Problem) {
	m.fetches.WithLabelValues(cmp.Or(string(problem), "OK")).Inc()
}

func (m *metrics) setFileLoaded(path string, load egressconfig.LoadResult) {
	file, loaded := "policy", 1.0
	if load.Candidate {
		file = "candidate"
	}
	if path == fetchPath {
		file = "fetch-" + file
	}
	if load.Err != nil {
		loaded = 0
	}
	m.fileLoaded.WithLabelValues(file).Set(loaded)
}

func (m policyMetrics) observe(ctx context.Context, d netutil.Decision) {
	m.decisions.WithLabelValues(verdictLabel(&d), d.Reason.String(), d.Class.String()).Inc()
	if d.Candidate != nil && d.Candidate.Allowed != d.Allowed {
		m.reportDisagreement(ctx, d.String(), d.Candidate)
	}
}

func (m policyMetrics) reportDisagreement(ctx context.Context, inForce string, candidate *netutil.Decision) {
	m.disagreements.WithLabelValues(verdictLabel(candidate), candidate.Reason.String()).Inc()
	log.FromContext(ctx).Info("The candidate policy disagrees", "inForce", inForce, "candidate", candidate.String())
}

func verdictLabel(d *netutil.Decision) string {
	if d.Allowed {
		return "allowed"
	}
	return "denied"
}
