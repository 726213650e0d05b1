package controller

import (
	"context"
	"sync"
	"time"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// recoverOnce reads what earlier processes recorded in status; nothing else acts on
// status. It covers all resources before the first push, because the queue slots of
// one resource count against every other resource of the same cell.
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

	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var lookups sync.WaitGroup
	running := make(chan struct{}, workers)
	for i := range list.Items {
		cfg := &list.Items[i]
		state := r.states.of(cfg)
		state.loadStatus(cfg)
		u, err := readSpec(cfg)
		if err != nil {
			continue
		}
		state.observe(inputsOf(cfg, r.policyVersion.Load(), state.inputs.route))
		state.resumeSchedule(u, r.refresh)
		if state.sender.NeedsRestore() {
			running <- struct{}{}
			lookups.Go(func() {
				defer func() { <-running }()
				r.restoreSlots(ctx, cfg, state.sender, u.Cell)
			})
		}
	}
	lookups.Wait()
	r.recovered = true
	return nil
}

// restoreSlots looks up the gNB whose queue holds a resource's earlier pushes. If
// that fails or takes too long, the resource's next push restores them.
func (r *Reconciler) restoreSlots(ctx context.Context, cfg *v1alpha1.NTNCellConfig, sender *cellqueue.Sender, cell ocudu.Cell) {
	dest, err := r.checkDestination(ctx, cfg)
	if err != nil {
		return
	}
	if addrs, err := r.resolve(ctx, dest); err == nil {
		sender.Restore(addrs, cell)
	}
}

// loadStatus takes over the parts of a stored status that a controller could have written.
func (s *resourceState) loadStatus(cfg *v1alpha1.NTNCellConfig) {
	stored := &cfg.Status
	s.status.written = *stored.DeepCopy()
	s.sender.Recover(journalOf(stored), cfg.Generation)

	for _, c := range stored.Conditions {
		if ownCondition(c.Type) {
			s.status.desired.Conditions = append(s.status.desired.Conditions, c)
			s.status.eventReasons[c.Type] = c.Reason
		}
	}
	push := stored.LastPush
	if push != nil && push.Generation <= cfg.Generation && !push.Time.IsZero() && time.Until(push.Time.Time) <= cellqueue.ClockTolerance {
		s.status.desired.LastPush, s.inputs.route = push.DeepCopy(), push.Route
	}
}

// resumeSchedule plans the next push of a spec that status says was delivered. Status
// may be forged, so even an update with its own epoch is sent once more, just before it.
func (s *resourceState) resumeSchedule(u update, refresh time.Duration) {
	switch {
	case !s.delivered():
	case u.periodic():
		s.last, s.next = pushed(0), s.status.desired.LastPush.Time.Add(refresh)
	case time.Until(u.epoch) > cellqueue.MaxLead+time.Minute:
		s.status.desired.LastPush = nil // it is too early to have been sent
	default:
		s.last, s.next = pushed(0), u.epoch.Add(-cellqueue.FinalWindow)
	}
}
