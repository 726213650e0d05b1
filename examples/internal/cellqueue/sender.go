package cellqueue

import (
	"slices"
	"time"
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
