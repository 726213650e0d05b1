package controller

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// minLead is the least time before its epoch in which an update can still arrive.
const minLead = 100 * time.Millisecond

// whenDue reports whether to push now. If not, the result says why, and when to look again.
func (r *Reconciler) whenDue(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState, u update, dest destination) (_ result, due bool) {
	untilEpoch := time.Until(u.epoch)
	epochPassed := !u.periodic() && untilEpoch < minLead
	wait, due := state.nextAttempt()
	switch {
	case state.delivered() && epochPassed:
		return r.recheckDelivered(ctx, cfg, state, dest, 0), false
	case state.lastSucceeded() && !due:
		return r.recheckDelivered(ctx, cfg, state, dest, wait), false
	case epochPassed:
		return stale(), false
	case !u.periodic() && untilEpoch > cellqueue.MaxLead:
		r.previewCandidate(ctx, cfg.Namespace, dest)
		return tooEarly(untilEpoch - cellqueue.MaxLead), false
	case !due:
		return state.last.repeated(wait), false
	}
	if wait := state.sender.StartupDelay(u.epoch); wait > 0 {
		return result{requeueAfter: wait}, false
	}
	return result{}, true
}

// recheckDelivered returns the result for a spec that the gNB already has. After a
// restart or a policy change it checks the endpoint's addresses again, without connecting.
func (r *Reconciler) recheckDelivered(ctx context.Context, cfg *v1alpha1.NTNCellConfig, state *resourceState, dest destination, next time.Duration) result {
	if state.addressesChecked {
		return pushed(next)
	}
	if _, err := r.resolve(ctx, dest); err != nil {
		if res := failed(cfg, err); res.reason == v1alpha1.ReasonEndpointNotAllowed {
			return res
		}
	}
	state.addressesChecked = true
	return pushed(next)
}

// scheduleNext remembers the result of an attempt, and plans the next one.
func (s *resourceState) scheduleNext(res result, u update, refresh time.Duration) result {
	from := cmp.Or(res.started, time.Now()) // how long a failure took must not show in the next attempt
	res.requeueAfter = u.limitWait(from, res.requeueAfter, refresh)
	s.last, s.next = res.repeated(0), time.Time{}
	if res.requeueAfter > 0 {
		s.next = from.Add(res.requeueAfter)
	}
	return res
}

// nextAttempt reports whether an attempt is due, or else how long it is until the
// next one. A wait of 0 means that none is planned.
func (s *resourceState) nextAttempt() (wait time.Duration, due bool) {
	switch wait = time.Until(s.next); {
	case s.last.reason != "" && s.next.IsZero():
		return 0, false
	case s.last.reason != "" && wait > 0:
		return wait, false
	}
	return 0, true
}

// repeatAfter returns how long after a successful push u is sent again; 0 is never.
func (u update) repeatAfter(refresh time.Duration) time.Duration {
	if u.periodic() {
		return refresh
	}
	return 0
}

// limitWait shortens the wait for a retry. A resource with an ephemerisSource is retried
// at every refresh. A spec with an epoch is retried once within cellqueue.FinalWindow
// before the epoch, and reconciled again when the epoch has passed. These limits do not
// depend on the kind of failure, so a tenant cannot use them to tell two failures apart.
func (u update) limitWait(from time.Time, wait, refresh time.Duration) time.Duration {
	if u.source != nil {
		return min(wait, refresh)
	}
	if u.periodic() || wait == 0 {
		return wait
	}
	left := u.epoch.Sub(from)
	if left > cellqueue.FinalWindow {
		left -= cellqueue.FinalWindow
	}
	return max(time.Millisecond, min(wait, left))
}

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
