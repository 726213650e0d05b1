package controller

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
)

// samples returns the label values of a metric's series, such as "[class denied]".
func samples(t *testing.T, metric prometheus.Collector) (all string) {
	registry := prometheus.NewRegistry()
	require.NoError(t, registry.Register(metric))
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			var values []string
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
			all += fmt.Sprint(values)
		}
	}
	return all
}

func TestCandidateSeesWhatItWouldBreak(t *testing.T) {
	inForce := allowOnly("10.0.0.0/24, gnb.test:8001")
	for name, create := range map[string]func(*simulation) *v1alpha1.NTNCellConfig{
		"a serverName": func(s *simulation) *v1alpha1.NTNCellConfig {
			cfg := stationary()
			cfg.Spec.Provider.RemoteControl = v1alpha1.RemoteControl{
				Endpoint: "10.0.0.2:8001", TLS: &v1alpha1.TLS{Mode: v1alpha1.ModeTLS, ServerName: "gnb.test"},
			}
			return s.create(cfg)
		},
		"an endpoint that is not due": func(s *simulation) *v1alpha1.NTNCellConfig {
			return s.create(celltest.Moving("ran", "cell", "gnb.test:8001", 3*time.Hour))
		},
		"a Service that is not due": func(s *simulation) *v1alpha1.NTNCellConfig {
			_, cfg := s.behindService()
			s.edit(cfg, func(spec *v1alpha1.Spec) { spec.NTN.Epoch = celltest.Epoch(3 * time.Hour) })
			return cfg
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				s.setPolicy(inForce)
				require.NoError(t, s.reconciler.pushEgress.SetCandidate(&inForce))
				cfg := create(s)
				s.run(time.Second)
				require.Empty(t, samples(t, s.reconciler.metrics.pushPolicy.disagreements))

				candidate := allowOnly("10.0.0.2")
				require.NoError(t, s.reconciler.pushEgress.SetCandidate(&candidate))
				s.resync()
				s.run(time.Second)
				require.Contains(t, samples(t, s.reconciler.metrics.pushPolicy.disagreements), "denied]")
				require.NotContains(t, samples(t, s.reconciler.metrics.pushPolicy.decisions), "denied]")

				s.setPolicy(candidate)
				s.run(time.Second)
				require.Equal(t, v1alpha1.ReasonEndpointNotAllowed, s.reason(cfg))
				require.Contains(t, samples(t, s.reconciler.metrics.pushPolicy.decisions), "denied]")
			})
		})
	}
}

func TestEveryOutcomeIsCountedOnce(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.setPolicy(allowOnly(gnbAddress + ", 10.0.0.2"))
		want := map[string]*v1alpha1.NTNCellConfig{
			v1alpha1.ReasonPushed:             stationary(),
			v1alpha1.ReasonPending:            moving(time.Hour),
			v1alpha1.ReasonStale:              moving(-time.Hour),
			v1alpha1.ReasonInvalidSpec:        celltest.Stationary("ran", "", "10.1:8001"),
			v1alpha1.ReasonPushFailed:         celltest.Stationary("ran", "", "10.0.0.2:8001"),
			v1alpha1.ReasonEndpointNotAllowed: celltest.Stationary("ran", "", "10.0.0.3:8001"),
		}
		for reason, cfg := range want {
			cfg.Name = reason
			s.create(cfg)
		}
		s.run(time.Second)
		delete(want, v1alpha1.ReasonEndpointNotAllowed) // it is checked, and counted, at every reconcile
		require.Equal(t, 1.0, testutil.ToFloat64(s.reconciler.metrics.pushes.WithLabelValues(v1alpha1.ReasonEndpointNotAllowed)))
		s.resync()
		s.run(time.Second)
		for reason := range want {
			require.Equal(t, 1.0, testutil.ToFloat64(s.reconciler.metrics.pushes.WithLabelValues(reason)), reason)
		}
	})
}
