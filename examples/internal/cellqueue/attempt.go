package cellqueue

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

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
