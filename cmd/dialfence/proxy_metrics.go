package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dialfence/dialfence/internal/httpserver"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// proxyMetrics has only labels that the admin controls, so no client can add a series.
type proxyMetrics struct {
	registry                 *prometheus.Registry
	requests, scopeRequests  *prometheus.CounterVec
	decisions, disagreements *prometheus.CounterVec
	revoked                  prometheus.Counter
	fileLoaded, policyInfo   *prometheus.GaugeVec
}

func newProxyMetrics(log *queuedLog) *proxyMetrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "dialfence_proxy_dropped_log_lines_total", Help: "Log lines that were not read in time."},
		func() float64 { return float64(log.dropped.Load()) })
	m := &proxyMetrics{
		registry:      registry,
		requests:      counter("dialfence_proxy_requests_total", "Requests, by what the proxy did.", "result"),
		scopeRequests: counter("dialfence_proxy_scope_requests_total", "Requests of the clients that have a scope.", "scope", "result"),
		decisions:     counter("dialfence_proxy_decisions_total", "Decisions of the policy, one for each address of a target.", "verdict", "reason"),
		disagreements: counter("dialfence_proxy_candidate_disagreements_total", "Decisions of the candidate policy that differ from those enforced.", "verdict", "reason"),
		revoked:       counter("dialfence_proxy_revoked_connections_total", "Connections that a reload closed.").WithLabelValues(),
		fileLoaded:    gauge("dialfence_proxy_policy_file_loaded", "1 if the file's present content is in use, and 0 if it was refused and the last good one stays.", "file"),
		policyInfo:    gauge("dialfence_proxy_policy_info", "The SHA-256 hash of the policy file that is in use.", "hash", "mode"),
	}
	// rate() cannot see the first rise of a series that did not exist before.
	for _, result := range []egressproxy.Result{
		egressproxy.ResultAllowed, egressproxy.ResultDenied, egressproxy.ResultFailed, egressproxy.ResultInvalid,
		egressproxy.ResultUnauthenticated, egressproxy.ResultSourceDenied, egressproxy.ResultOverloaded,
	} {
		m.requests.WithLabelValues(string(result))
	}
	return m
}

func (m *proxyMetrics) countEvent(e egressproxy.Event) {
	if e.Result == egressproxy.ResultRevoked {
		m.revoked.Inc()
		return
	}
	m.requests.WithLabelValues(string(e.Result)).Inc()
	if e.Scope != "" {
		m.scopeRequests.WithLabelValues(strings.ToValidUTF8(e.Scope, "\uFFFD"), string(e.Result)).Inc()
	}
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

func (m *proxyMetrics) recordLoad(file string, ok bool) {
	loaded := 0.0
	if ok {
		loaded = 1
	}
	m.fileLoaded.WithLabelValues(file).Set(loaded)
}

func (m *proxyMetrics) recordPolicy(content []byte, audit bool) {
	mode := "enforce"
	if audit {
		mode = "audit"
	}
	m.policyInfo.Reset()
	m.policyInfo.WithLabelValues(fmt.Sprintf("%x", sha256.Sum256(content)), mode).Set(1)
}

// adminServer serves the metrics and health checks. The proxy is ready until running ends.
func (m *proxyMetrics) adminServer(running context.Context, proxy *egressproxy.Server, log *slog.Logger) *httpserver.Server {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dialfence_proxy_open_connections",
		Help: "Open client connections, tunnels included.",
	}, func() float64 { return float64(proxy.Conns()) }))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if running.Err() != nil {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return &httpserver.Server{
		// It admits nobody, so a new client always displaces an old one.
		Handle:        func(c *httpserver.Conn, r *http.Request) bool { return c.Respond(r, mux) },
		MaxConns:      16,
		HeaderTimeout: 10 * time.Second,
		IdleTimeout:   5 * time.Minute,
		Logger:        log,
	}
}
