package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
)

// recoverOnce reads what earlier processes noted in status. It runs before the
// first push, since one resource's notes count against every other of its cell.
// This is the only time that status is believed.
func (r *Reconciler) recoverOnce(ctx context.Context) error {
	r.recovery.Lock()
	defer r.recovery.Unlock()
	if r.recovered {
		return nil
	}
	var list v1alpha1.NTNCellConfigList
	if err := r.client.List(ctx, &list); err != nil {
		return err
	}

	// A resource whose lookup fails or takes too long is restored at its next push.
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var lookups sync.WaitGroup
	running := make(chan struct{}, workers)
	now, policyVersion := time.Now(), r.policyVersion.Load()
	for i := range list.Items {
		cfg := &list.Items[i]
		w, err := readSpec(cfg)
		rec := r.records.of(cfg)
		rec.adopt(cfg, now)
		if err != nil {
			continue
		}
		rec.track(cfg.Generation, policyVersion, rec.route)
		rec.resume(w, r.refresh, now)
		if len(rec.inherited) == 0 {
			continue
		}
		running <- struct{}{}
		lookups.Go(func() {
			defer func() { <-running }()
			dest, err := r.locate(ctx, cfg)
			if err != nil {
				return
			}
			if addrs, err := r.resolve(ctx, dest); err == nil {
				rec.restore(&r.ledger, addrs, w.Cell)
			}
		})
	}
	lookups.Wait()
	r.recovered = true
	return nil
}

// adopt takes over a status. A time that this controller could not have written
// is dropped, not clamped, or each restart would renew the delay.
func (rec *record) adopt(cfg *v1alpha1.NTNCellConfig, now time.Time) {
	const slack = 5 * time.Second // for rounding, and the clock of the last leader's node
	old := &cfg.Status
	rec.written = *old.DeepCopy()

	if c := meta.FindStatusCondition(old.Conditions, v1alpha1.ConditionPushed); c != nil {
		rec.status.Conditions, rec.announced = []metav1.Condition{*c}, c.Reason
	}
	if p := old.LastPush; p != nil && p.Generation <= cfg.Generation && !p.Time.IsZero() && p.Time.Sub(now) <= slack {
		rec.status.LastPush, rec.route = p.DeepCopy(), p.Route
	}
	if old.AttemptedGeneration > 0 {
		rec.status.AttemptedGeneration = min(old.AttemptedGeneration, cfg.Generation)
		rec.settled = now.Add(stampLead + cellqueue.Linger)
	}
	for _, t := range old.QueuedUntil {
		if !freed(t.Time, now) && t.Sub(now) <= cellqueue.MaxLead+slack {
			rec.inherited = append(rec.inherited, t.Time)
		}
	}
	slices.SortFunc(rec.inherited, time.Time.Compare)
	rec.inherited = rec.inherited[max(0, len(rec.inherited)-cellqueue.MaxPlaces):]
	for _, t := range rec.inherited {
		rec.status.QueuedUntil = append(rec.status.QueuedUntil, metav1.NewTime(t))
	}
}

// resume plans the next push of a spec that status calls delivered. That may be
// forged, so even an update with its own epoch is sent once more, at the last call.
func (rec *record) resume(w work, refresh time.Duration, now time.Time) {
	if !rec.delivered() {
		return
	}
	rec.last, rec.next = pushed(0), w.epoch.Add(-cellqueue.LastCall)
	if w.stamped() {
		rec.next = rec.status.LastPush.Time.Add(refresh)
	} else if w.epoch.Sub(now) > cellqueue.MaxLead+time.Minute {
		rec.last, rec.status.LastPush = verdict{}, nil // too early to have been sent
	}
}
