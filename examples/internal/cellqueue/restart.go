package cellqueue

import (
	"net/netip"
	"slices"
	"time"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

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
