package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// proxyMetrics has only labels from fixed sets, so no client can add a series.
type proxyMetrics struct {
	registry                           *prometheus.Registry
	requests, decisions, disagreements *prometheus.CounterVec
	revoked                            prometheus.Counter
	fileLoaded                         *prometheus.GaugeVec
}

func newProxyMetrics() *proxyMetrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &proxyMetrics{
		registry:      registry,
		requests:      counter("dialfence_proxy_requests_total", "Requests, by what the proxy did.", "result"),
		decisions:     counter("dialfence_proxy_decisions_total", "Decisions of the policy, one for each address of a target.", "verdict", "reason"),
		disagreements: counter("dialfence_proxy_candidate_disagreements_total", "Decisions of the candidate policy that differ from those enforced.", "verdict", "reason"),
		revoked:       counter("dialfence_proxy_revoked_connections_total", "Connections that a reload closed.").WithLabelValues(),
		fileLoaded: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "dialfence_proxy_policy_file_loaded",
			Help: "1 if the file's present content is in use, and 0 if it was refused and the last good one stays.",
		}, []string{"file"}),
	}
}

func (m *proxyMetrics) countEvent(e egressproxy.Event) {
	if e.Result == egressproxy.ResultRevoked {
		m.revoked.Inc()
		return
	}
	m.requests.WithLabelValues(string(e.Result)).Inc()
	for _, d := range e.Decisions {
		m.decisions.WithLabelValues(verdictLabel(d.Allowed), d.Reason.String()).Inc()
		if c := d.Candidate; c != nil && c.Allowed != d.Allowed {
			m.disagreements.WithLabelValues(verdictLabel(c.Allowed), c.Reason.String()).Inc()
		}
	}
}

func verdictLabel(allowed bool) string {
	if allowed {
		return "allowed"
	}
	return "denied"
}

func (m *proxyMetrics) recordLoad(result egressconfig.LoadResult) {
	file, loaded := "policy", 1.0
	if result.Candidate {
		file = "candidate"
	}
	if result.Err != nil {
		loaded = 0
	}
	m.fileLoaded.WithLabelValues(file).Set(loaded)
}

// adminHandler serves the metrics and health checks. The proxy is ready until running ends.
func adminHandler(running context.Context, proxy *egressproxy.Server, metrics *proxyMetrics) http.Handler {
	metrics.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dialfence_proxy_open_connections",
		Help: "Open client connections, tunnels included.",
	}, func() float64 { return float64(proxy.Conns()) }))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if running.Err() != nil {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
