package cellqueue

import "time"

// A clock estimates how far a gNB's clock is from ours. A gNB that runs behind
// keeps every update for that much longer.
type clock struct {
	offset time.Duration // the gNB's clock minus ours, as far as it is believed

	reading, readAt time.Time // the last reply's timestamp, and our time then
}

// MaxOffset bounds the time for which a wrong clock can hold a place, since a
// cell that gets no push cannot tell us that its clock has been set.
const MaxOffset = time.Hour

// observe takes the timestamp of a reply. The reply's time in transit makes the
// gNB seem behind, which errs towards holding a place for longer. An offset
// beyond MaxLead is believed only from a clock that has been seen to keep time.
func (c *clock) observe(reading, now time.Time) {
	offset := reading.Sub(now)
	advanced := reading.Sub(c.reading)
	keepsTime := !c.reading.IsZero() && advanced >= 5*time.Second && (advanced-now.Sub(c.readAt)).Abs() < 2*time.Second
	if offset.Abs() <= MaxLead || keepsTime {
		c.offset = max(-MaxOffset, min(offset, MaxOffset))
	}
	c.reading, c.readAt = reading, now
}
