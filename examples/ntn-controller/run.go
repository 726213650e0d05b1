package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/examples/internal/controller"
)

func runController(ctx context.Context, s *settings, stderr io.Writer) error {
	if s.refresh < time.Second {
		return usageError{errors.New("--refresh-interval must be at least 1s")}
	}
	metricsRules, err := denycode.ParseRules(s.metricsRulesText)
	if err != nil {
		return usageError{fmt.Errorf("--metrics-source-rules: %w", err)}
	}
	logger := zap.New(zap.UseFlagOptions(&s.log), zap.WriteTo(stderr))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	// A bad policy file is reported before a missing cluster.
	if _, _, err := s.policies(io.Discard); err != nil {
		return err
	}

	config, err := s.restConfig()
	if err != nil {
		return err
	}
	namespace, _, err := s.cluster().Namespace()
	if err != nil {
		return err
	}
	options, err := s.managerOptions(namespace, metricsRules)
	if err != nil {
		return err
	}
	mgr, _, err := controller.New(config, options, controller.Options{
		Push: s.push, Fetch: s.fetch, Namespace: namespace, Refresh: s.refresh, Metrics: metrics.Registry,
	})
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", cacheSynced(mgr))); err != nil {
		return err
	}
	if s.sidecarOnly {
		logger.Info("Pushes go only to " + sidecar + ". List other gNBs in --" + allowFlag + ".")
	}
	logger.Info("Starting", "version", version(), "namespace", namespace)
	return runUntilStopped(ctx, mgr.Start)
}

// stopTimeout is how long the manager may take to stop.
const stopTimeout = 20 * time.Second

// runUntilStopped runs start, and returns at most stopTimeout after ctx ends. A
// manager whose cache has never synced, as without the right to list, does not stop.
func runUntilStopped(ctx context.Context, start func(context.Context) error) error {
	stopped := make(chan error, 1)
	go func() { stopped <- start(ctx) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-stopped:
		return err
	case <-time.After(stopTimeout):
		return errors.New("the manager did not stop in time")
	}
}

func (s *settings) managerOptions(namespace string, metricsRules denycode.Rules) (manager.Options, error) {
	options := manager.Options{
		Metrics:                       metricsserver.Options{BindAddress: cmp.Or(s.metricsAddress, "0")},
		HealthProbeBindAddress:        s.probeAddress,
		LeaderElection:                s.leaderElect,
		LeaderElectionID:              controller.Name,
		LeaderElectionNamespace:       cmp.Or(s.leaseNamespace, namespace),
		LeaderElectionReleaseOnCancel: true,
	}
	for _, warning := range metricsRules.Warnings() {
		log.Log.Info("WARNING: --metrics-source-rules: " + warning)
	}
	filter, err := denycode.NewFilter(metricsRules, nil)
	options.Metrics.FilterProvider = func(*rest.Config, *http.Client) (metricsserver.Filter, error) {
		return func(_ logr.Logger, next http.Handler) (http.Handler, error) { return filter.Handler(next), nil }, nil
	}
	return options, err
}

func cacheSynced(mgr manager.Manager) healthz.Checker {
	return func(r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the resources have not been read yet")
		}
		return nil
	}
}
