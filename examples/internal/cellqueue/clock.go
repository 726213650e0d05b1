package cellqueue

import "time"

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
