// Package cellqueue keeps the controller from overflowing the update queue of a gNB's cell.
//
// A cell holds up to seven updates, in arrival order, until their epochs pass.
// The queue cannot be read back, an entry cannot be cancelled, and sending the same
// update again takes another slot. So the sender has to count the slots itself.
//
// A [Ledger] does the counting. It identifies a cell by its ID and by the IP
// addresses of its gNB, so all resources and host names that lead to one cell share
// one count, and deleting a resource frees nothing.
//
// A [Sender] is one resource's access to the Ledger. It adapts to a gNB whose clock
// is wrong, and keeps a [Journal], which the controller saves in status so that the
// count survives a restart. One push goes like this:
//
//	attempt, wait := sender.Begin(update)     // wait > 0: try again later
//	attempt.Record()                          // then save sender.Journal()
//	epoch, err := attempt.Reserve(ctx, addrs) // after the DNS lookup
//	defer attempt.Close()
//	attempt.Accepted(gnbClock)                // or Rejected, or NotSent
//
// An update either has an epoch of its own, or is "periodic": it has none, is
// repeated at intervals, and gets an epoch a few seconds ahead each time.
package cellqueue

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

const (
	// MaxLead is how long before its epoch an update may be sent. It is short
	// because every update that arrives later waits behind it.
	MaxLead = 5 * time.Minute
	// PeriodicLead is how far ahead the epoch of a periodic update is set.
	PeriodicLead = 5 * time.Second
	// FinalWindow is the time before its epoch in which an update may use the spare
	// slots. This lets the last of a burst of edits through.
	FinalWindow = 10 * time.Second

	// NormalSlots is how many slots of a cell are used outside the FinalWindow.
	NormalSlots = 4
	// MaxSlots includes the spare slots. One slot is always left for other senders.
	MaxSlots = ocudu.QueueSize - 1

	// gracePeriod is how long after its epoch an update is assumed to hold its slot.
	gracePeriod = time.Second
	// idleTimeout is how long an empty queue is remembered, for its estimate of the gNB's clock.
	idleTimeout = 2 * MaxLead
)

// A Ledger counts the slots that are taken in the queues of all cells. The zero
// Ledger is empty. It is safe for concurrent use.
type Ledger struct {
	mu        sync.Mutex
	queues    map[queueKey]*queue
	lastSweep time.Time
}

type queueKey struct {
	addr netip.AddrPort
	cell ocudu.Cell
}

// A queue is what we assume to be in one cell's queue at one address.
type queue struct {
	slots    []*slot
	clock    clock
	lastUsed time.Time
}

// A slot is one update that is, or may be, in a cell's queue.
type slot struct {
	epoch     time.Time // the epoch to send
	ledger    *Ledger
	queues    []*queue      // one for each address that the update may go to
	until     time.Time     // by the gNB's clock: the latest epoch of this update and those before it
	confirmed bool          // a gNB said that it is queued
	inFlight  chan struct{} // closed and set to nil by finish
}

// A request asks for a slot.
type request struct {
	addrs []netip.AddrPort
	cell  ocudu.Cell
	epoch time.Time     // zero for a periodic update
	lead  time.Duration // how far ahead to set the epoch of a periodic update
	limit int           // what slotLimit returned when the attempt began
	// repeat marks a periodic update that may have been sent before. It is not
	// queued behind a later epoch, where copies of it would pile up.
	repeat bool
}

// queueFull says why a request got no slot.
type queueFull struct {
	until     time.Time // the next time at which the answer may differ
	confirmed bool      // a gNB acknowledged one of the updates in the way
}

// slotLimit returns how many slots of a cell may be taken, including this update's.
// A periodic update has no deadline, and so never gets a spare slot.
func slotLimit(epoch, now time.Time) int {
	if !epoch.IsZero() && epoch.Sub(now) <= FinalWindow {
		return MaxSlots
	}
	return NormalSlots
}

// reserve returns a slot, which the caller must finish, or nil and the reason. If
// pushes in flight are in the way, it waits for their results until ctx ends.
func (l *Ledger) reserve(ctx context.Context, r request) (*slot, queueFull) {
	for {
		s, full, inFlight := l.tryReserve(r)
		if inFlight == nil {
			return s, full
		}
		select {
		case <-inFlight:
		case <-ctx.Done():
			return nil, full
		}
	}
}

func (l *Ledger) tryReserve(r request) (_ *slot, _ queueFull, inFlight <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	s := &slot{epoch: r.epoch, ledger: l, queues: l.queuesOf(r.addrs, r.cell, now), inFlight: make(chan struct{})}
	if r.epoch.IsZero() {
		// Whole milliseconds, as on the wire: a low satellite moves 7 m in one.
		s.epoch = now.Add(r.lead).Truncate(time.Millisecond)
	}
	s.until = s.epoch

	taken, full := takenSlots(s.queues)
	for _, other := range taken {
		if other.until.After(s.until) {
			s.until = other.until
		}
		if other.inFlight != nil {
			inFlight = other.inFlight
		}
	}
	if len(taken) >= r.limit || r.repeat && s.until.After(s.epoch) {
		return nil, full, inFlight
	}
	for _, other := range taken {
		if other.inFlight != nil {
			other.until = s.until // it may still arrive after this one
		}
	}
	s.enqueue()
	return s, queueFull{}, nil
}

// takenSlots returns the slots of all queues together, since their addresses may
// belong to one gNB, and what to report if those slots are in the way.
func takenSlots(queues []*queue) (taken []*slot, full queueFull) {
	for _, q := range queues {
		for _, s := range q.slots {
			if slices.Contains(taken, s) {
				continue
			}
			taken = append(taken, s)
			full.confirmed = full.confirmed || s.confirmed
			if free := q.freeAt(s); full.until.IsZero() || free.Before(full.until) {
				full.until = free
			}
		}
	}
	return taken, full
}

// restore adds slots that an earlier process may have taken.
func (l *Ledger) restore(addrs []netip.AddrPort, cell ocudu.Cell, until []time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queues := l.queuesOf(addrs, cell, time.Now())
	for _, t := range until {
		(&slot{queues: queues, until: t}).enqueue()
	}
}

// An outcome is what happened to an update.
type outcome int

const (
	unknown   outcome = iota // it may have arrived, so it keeps its slot
	queued                   // a gNB accepted it
	notQueued                // it was never sent, or a gNB rejected it
)

// finish records the update's outcome, and the gNB's clock if a reply gave it.
// Only the first call has an effect.
func (s *slot) finish(result outcome, gnbClock time.Time) {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	if s.inFlight == nil {
		return
	}
	close(s.inFlight)
	s.inFlight = nil
	s.confirmed = result == queued
	for _, q := range s.queues {
		if !gnbClock.IsZero() {
			q.clock.observe(gnbClock, time.Now())
		}
		if result == notQueued {
			q.slots = slices.DeleteFunc(q.slots, func(other *slot) bool { return other == s })
		}
	}
}

func (s *slot) enqueue() {
	for _, q := range s.queues {
		q.slots = append(q.slots, s)
	}
}

// queuesOf returns a cell's queue at each address, without the slots that are free by now.
func (l *Ledger) queuesOf(addrs []netip.AddrPort, cell ocudu.Cell, now time.Time) []*queue {
	if l.queues == nil {
		l.queues = map[queueKey]*queue{}
	}
	l.dropIdleQueues(now)
	var queues []*queue
	for _, addr := range addrs {
		q := l.queues[queueKey{addr, cell}]
		if q == nil {
			q = &queue{}
			l.queues[queueKey{addr, cell}] = q
		}
		q.lastUsed = now
		q.expire(now)
		queues = append(queues, q)
	}
	return queues
}

func (l *Ledger) dropIdleQueues(now time.Time) {
	if now.Sub(l.lastSweep) <= time.Minute {
		return
	}
	l.lastSweep = now
	for key, q := range l.queues {
		q.expire(now)
		if len(q.slots) == 0 && now.Sub(q.lastUsed) > idleTimeout {
			delete(l.queues, key)
		}
	}
}

// freeAt returns the time, by our clock, at which the gNB has removed s from its queue.
func (q *queue) freeAt(s *slot) time.Time { return s.until.Add(gracePeriod - q.clock.offset) }

func (q *queue) expire(now time.Time) {
	q.slots = slices.DeleteFunc(q.slots, func(s *slot) bool { return s.inFlight == nil && !now.Before(q.freeAt(s)) })
}
