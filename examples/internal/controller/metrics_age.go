package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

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
