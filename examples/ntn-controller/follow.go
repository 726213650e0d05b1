package main

import (
	"bytes"
	"context"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

var fileLoaded = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "ntn_policy_file_loaded",
	Help: "1 if the file's present content is the policy in use, and 0 if it was refused and the last good one stays.",
}, []string{"file"})

// follow applies the policy in a file each time it comes to differ from current, until ctx ends.
// A change that means nothing is skipped, since applying it would retry every failed push.
func follow(ctx context.Context, logger logr.Logger, role, path string, current netutil.Policy, apply func(netutil.Policy) error) {
	loaded := fileLoaded.WithLabelValues(role)
	loaded.Set(1)
	policyfile.Follow(ctx, path, func(p netutil.Policy) error {
		if !samePolicy(p, current) {
			if err := apply(p); err != nil {
				return err
			}
			current = p
			logger.Info("Reloaded", "file", path)
		}
		loaded.Set(1)
		return nil
	}, &policyfile.Options{OnError: func(err error) {
		loaded.Set(0)
		logger.Error(err, "Not reloaded; the last good policy stays", "file", path)
	}})
}

func samePolicy(a, b netutil.Policy) bool {
	textA, errA := a.MarshalJSON()
	textB, errB := b.MarshalJSON()
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}
