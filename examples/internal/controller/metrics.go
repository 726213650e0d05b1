package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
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

var (
	elementsAge = prometheus.NewDesc("ntn_elements_age_seconds",
		"Age of the oldest elements that a resource of the namespace has from its ephemerisSource.", []string{"namespace"}, nil)
	lastPushAge = prometheus.NewDesc("ntn_last_push_age_seconds",
		"Longest time since the last accepted push, or since creation if there was none, among the namespace's resources that are pushed at every refresh.", []string{"namespace"}, nil)
)

// ageTimes are the times from which one resource's ages count. Either may be zero.
type ageTimes struct{ elements, lastPush time.Time }

// publishAges makes the times in status available to the collector, which runs in another goroutine.
func (s *resourceState) publishAges(cfg *v1alpha1.NTNCellConfig) {
	var times ageTimes
	if epoch := s.status.desired.ElementsEpoch; epoch != nil {
		times.elements = epoch.Time
	}
	if cfg.Spec.NTN.Epoch == "" {
		times.lastPush = cfg.CreationTimestamp.Time // so that a cell that was never pushed raises the alert too
		if push := s.status.desired.LastPush; push != nil {
			times.lastPush = push.Time.Time
		}
	}
	s.ages.Store(&times)
}

// An ageCollector computes the ages when they are scraped, so they keep growing if a worker is stuck.
type ageCollector struct{ states *resourceStates }

func (ageCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- elementsAge
	descriptions <- lastPushAge
}

func (c ageCollector) Collect(samples chan<- prometheus.Metric) {
	for namespace, oldest := range c.oldestByNamespace() {
		for metric, t := range map[*prometheus.Desc]time.Time{elementsAge: oldest.elements, lastPushAge: oldest.lastPush} {
			if !t.IsZero() {
				samples <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, time.Since(t).Seconds(), namespace)
			}
		}
	}
}

func (c ageCollector) oldestByNamespace() map[string]ageTimes {
	c.states.mu.Lock()
	defer c.states.mu.Unlock()
	oldest := map[string]ageTimes{}
	for name, state := range c.states.byName {
		if times := state.ages.Load(); times != nil {
			sofar := oldest[name.Namespace]
			oldest[name.Namespace] = ageTimes{earliest(sofar.elements, times.elements), earliest(sofar.lastPush, times.lastPush)}
		}
	}
	return oldest
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
