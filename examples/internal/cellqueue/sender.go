package cellqueue

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// A Journal is what a Sender must save to count its slots again after a restart.
type Journal struct {
	// AttemptedGeneration is the last generation of the resource for which a push was attempted.
	AttemptedGeneration int64
	// QueuedUntil has one entry for each attempt that may still hold a slot: the
	// time at which that slot is free again, in whole seconds and in ascending order.
	QueuedUntil []time.Time
}

// A Sender tracks the pushes of one resource. It is not safe for concurrent use.
type Sender struct {
	ledger     *Ledger
	journal    Journal
	generation int64 // of the last call of Begin

	clockAhead  time.Duration // how far the gNB's clock is ahead, known once it has rejected an epoch
	clockBehind time.Duration // how far it was behind at the last accepted push, if by more than gracePeriod

	recovered      []time.Time // the slots that an earlier process may have taken
	restored       bool        // whether recovered has been added to the ledger
	periodicGoneAt time.Time   // when the periodic updates of an earlier process have left the queue
}

// NewSender returns a Sender that has pushed nothing.
func (l *Ledger) NewSender() *Sender { return &Sender{ledger: l} }

// Journal returns the current journal, without the slots that are free by now.
func (s *Sender) Journal() Journal {
	s.journal.QueuedUntil = withoutExpired(s.journal.QueuedUntil, time.Now())
	return Journal{s.journal.AttemptedGeneration, slices.Clone(s.journal.QueuedUntil)}
}

// record adds an attempt to the journal, so that the journal never counts fewer slots than
// this resource holds. epoch is zero for a periodic update.
func (s *Sender) record(epoch time.Time, limit int) {
	now := time.Now()
	s.journal.AttemptedGeneration = s.generation
	entries := withoutExpired(s.journal.QueuedUntil, now)
	s.journal.QueuedUntil = entries
	if s.clockBehind > 0 {
		if epoch.IsZero() {
			epoch = now.Add(PeriodicLead)
		}
		// Recover discards an entry that is more than MaxLead ahead.
		epoch = now.Add(min(epoch.Sub(now)+s.clockBehind, MaxLead))
	}
	if epoch.IsZero() && len(entries) == 0 {
		return // a periodic update with nothing before it is gone in seconds; StartupDelay covers that
	}

	until := epoch.Add(time.Second - 1).Truncate(time.Second) // rounded up: status holds whole seconds
	if n := len(entries); n > 0 && until.Before(entries[n-1]) {
		until = entries[n-1] // an update leaves the queue only after those before it
	}
	// The ledger never grants more than limit slots, so the oldest entry can go.
	// Otherwise attempts that never arrived would use up the spare slots.
	if len(entries) >= limit {
		entries = entries[1:]
	}
	s.journal.QueuedUntil = append(entries, until)
}

func withoutExpired(slots []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slots, func(until time.Time) bool { return !now.Before(until.Add(gracePeriod)) })
}

// An Update is what a Sender needs to know about the update that is to be pushed.
type Update struct {
	Cell       ocudu.Cell
	Generation int64     // of the resource
	Epoch      time.Time // zero for a periodic update
}

// An Attempt is one push, from the decision to make it until its reply.
type Attempt struct {
	sender  *Sender
	request request
	before  []time.Time // the journal's entries before Record
	slot    *slot       // nil until Reserve succeeds
}

// A FullError says that the cell's queue is full of updates, of which the gNB
// has acknowledged at least one.
type FullError struct {
	// Until is the next time at which a slot may be free.
	Until time.Time
}

func (*FullError) Error() string { return "the cell's queue is full" }

// errMaybeFull is not a FullError, because telling a tenant that the queue is full
// would reveal that something at the address reads WebSocket messages.
var errMaybeFull = errors.New("earlier pushes to this cell got no reply, and may have filled its queue")

// Begin starts an attempt. If slots from before a restart are in the way, it
// returns nil and the time to wait. It does not depend on the network.
func (s *Sender) Begin(u Update) (*Attempt, time.Duration) {
	if s.generation != u.Generation {
		s.generation, s.clockAhead = u.Generation, 0 // the new spec may name another gNB
	}
	r := request{
		cell:   u.Cell,
		epoch:  u.Epoch,
		lead:   PeriodicLead + s.clockAhead,
		limit:  slotLimit(u.Epoch, time.Now()),
		repeat: u.Epoch.IsZero() && s.journal.AttemptedGeneration == u.Generation,
	}
	if wait := s.recoveredWait(r.limit, r.repeat); wait > 0 {
		return nil, wait
	}
	return &Attempt{sender: s, request: r}, 0
}

// Record adds the attempt to the Sender's journal. Save the journal before
// sending, so that a restart in the middle of the push still counts it.
func (a *Attempt) Record() {
	a.before = a.sender.Journal().QueuedUntil
	a.sender.record(a.request.epoch, a.request.limit)
}

// Reserve takes a slot in the queue of the gNB at addrs, and returns the epoch to
// send. If pushes in flight are in the way, it waits for their results until ctx
// ends. The error may be a [*FullError]. After a success, call Close.
func (a *Attempt) Reserve(ctx context.Context, addrs []netip.AddrPort) (epoch time.Time, err error) {
	a.sender.Restore(addrs, a.request.cell)
	a.request.addrs = addrs
	var full queueFull
	a.slot, full = a.sender.ledger.reserve(ctx, a.request)
	switch {
	case a.slot != nil:
		return a.slot.epoch, nil
	case full.confirmed:
		a.sender.journal.QueuedUntil = a.before // the tenant is told anyway that nothing was sent
		return time.Time{}, &FullError{Until: full.until}
	}
	return time.Time{}, errMaybeFull
}

// NotSent frees the slot, because the update certainly did not reach the gNB.
func (a *Attempt) NotSent() { a.slot.finish(notQueued, time.Time{}) }

// Accepted records that the gNB queued the update. gnbClock is the timestamp of
// its reply, or zero if the reply had none.
func (a *Attempt) Accepted(gnbClock time.Time) {
	a.slot.finish(queued, gnbClock)
	s, wasBehind := a.sender, a.sender.clockBehind
	s.observeClock(gnbClock)
	if s.clockBehind > wasBehind { // the slot is held for longer than the journal says
		s.journal.QueuedUntil = a.before
		a.Record()
	}
}

// Rejected frees the slot, because the gNB replied with an error. It reports whether
// to retry at once: a periodic update was too late for a clock that is ahead of
// ours, and the next one will allow for that.
func (a *Attempt) Rejected(reply ocudu.Reply) (retry bool) {
	a.slot.finish(notQueued, reply.Clock)
	return reply.Kind == ocudu.EpochInPast && a.request.epoch.IsZero() && a.sender.extendLead(reply.Clock)
}

// Close ends the attempt. If no result was recorded, the update may have
// arrived, and so it keeps its slot.
func (a *Attempt) Close() { a.slot.finish(unknown, time.Time{}) }

// maxOffset limits how long a wrong clock can hold a slot. Without a limit, a
// cell might get no further push, and so could never show that its clock is fixed.
const maxOffset = time.Hour

// A clock estimates how far a gNB's clock is from ours. A gNB that runs behind
// keeps every update for that much longer.
type clock struct {
	offset time.Duration // the gNB's clock minus ours

	reading, readAt time.Time // the last reply's timestamp, and our time when it came
}

// observe updates the estimate from the timestamp of a reply. Network delay makes
// the gNB seem behind, which is the safe error: slots are held for longer. An offset
// beyond MaxLead is accepted only from a clock that is seen to advance as ours does.
func (c *clock) observe(reading, now time.Time) {
	offset := reading.Sub(now)
	advanced := reading.Sub(c.reading)
	keepsTime := !c.reading.IsZero() && advanced >= 5*time.Second && (advanced-now.Sub(c.readAt)).Abs() < 2*time.Second
	if offset.Abs() <= MaxLead || keepsTime {
		c.offset = max(-maxOffset, min(offset, maxOffset))
	}
	c.reading, c.readAt = reading, now
}

// observeClock updates what the Sender knows of the gNB's clock after an accepted push.
func (s *Sender) observeClock(gnbClock time.Time) {
	s.clockBehind = 0
	if gnbClock.IsZero() {
		return
	}
	ahead := time.Until(gnbClock)
	s.clockAhead = max(0, min(s.clockAhead, ahead)) // shrinks when the clock is corrected
	if ahead < -gracePeriod && ahead >= -maxOffset {
		s.clockBehind = -ahead
	}
}

// extendLead moves the epochs of later periodic updates ahead of the gNB's clock,
// within MaxLead. It reports whether that could get the next update accepted.
func (s *Sender) extendLead(gnbClock time.Time) bool {
	ahead := time.Until(gnbClock)
	if gnbClock.IsZero() || ahead < s.clockAhead+PeriodicLead/2 || ahead > MaxLead-PeriodicLead {
		return false
	}
	s.clockAhead = ahead
	return true
}

// ClockTolerance is how far off a time that an earlier process saved may be, because of
// rounding or the clock of the node that it ran on.
const ClockTolerance = 5 * time.Second

// Recover loads the journal of an earlier process, for a resource that is now at
// generation. The journal may be forged. A time that no controller could have
// written is discarded: clamping it would renew the delay at every restart.
func (s *Sender) Recover(saved Journal, generation int64) {
	now := time.Now()
	if saved.AttemptedGeneration > 0 {
		s.journal.AttemptedGeneration = min(saved.AttemptedGeneration, generation)
		s.periodicGoneAt = now.Add(PeriodicLead + gracePeriod)
	}
	slots := withoutExpired(slices.Clone(saved.QueuedUntil), now)
	slots = slices.DeleteFunc(slots, func(until time.Time) bool { return until.Sub(now) > MaxLead+ClockTolerance })
	slices.SortFunc(slots, time.Time.Compare)
	s.recovered = slots[max(0, len(slots)-MaxSlots):]
	s.journal.QueuedUntil = slices.Clone(s.recovered)
}

// NeedsRestore reports whether Recover found slots that the Ledger does not count yet.
func (s *Sender) NeedsRestore() bool { return !s.restored && len(s.recovered) > 0 }

// Restore adds the recovered slots to the Ledger, where they count against every
// resource of the cell. It is a separate step because it needs a DNS lookup.
func (s *Sender) Restore(addrs []netip.AddrPort, cell ocudu.Cell) {
	if s.NeedsRestore() {
		s.ledger.restore(addrs, cell, s.recovered)
	}
	s.restored = true
}

// StartupDelay returns how long an update must wait for the periodic updates of an
// earlier process, which are not in the journal, to leave the queue. An update that
// would miss its own epoch does not wait.
func (s *Sender) StartupDelay(epoch time.Time) time.Duration {
	if !epoch.IsZero() && epoch.Sub(s.periodicGoneAt) <= time.Second {
		return 0
	}
	return max(0, time.Until(s.periodicGoneAt))
}

// recoveredWait returns how long the resource's own recovered slots keep it from pushing.
// The Ledger would give the same answer, but only after the DNS lookup. If that were the
// only check, a tenant who forged the journal could tell from the wait whether a name
// resolves.
func (s *Sender) recoveredWait(limit int, repeat bool) time.Duration {
	now := time.Now()
	s.recovered = withoutExpired(s.recovered, now)
	if len(s.recovered) >= limit || repeat && len(s.recovered) > 0 {
		return s.recovered[0].Add(gracePeriod).Sub(now)
	}
	return 0
}
