package cellqueue

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// reserve takes an update through the steps before sending.
func reserve(t *testing.T, s *Sender, epoch time.Time) (*Attempt, time.Time, error) {
	attempt, wait := s.Begin(Update{Cell: cell, Generation: 1, Epoch: epoch})
	require.Zero(t, wait)
	attempt.Record()
	epoch, err := attempt.Reserve(t.Context(), []netip.AddrPort{v4})
	return attempt, epoch, err
}

func TestJournalCarriesSlotsOverARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		epoch := time.Now().Add(time.Minute)
		before := new(Ledger).NewSender()
		for range NormalSlots {
			attempt, _, err := reserve(t, before, epoch)
			require.NoError(t, err)
			attempt.Accepted(time.Now())
		}
		_, _, err := reserve(t, before, epoch)
		require.Equal(t, &FullError{Until: epoch.Add(gracePeriod)}, err)

		var ledger Ledger
		after := ledger.NewSender()
		after.Recover(before.Journal(), 1)
		_, wait := after.Begin(Update{Cell: cell, Generation: 1, Epoch: epoch})
		require.Equal(t, time.Minute+gracePeriod, wait)

		after.Restore([]netip.AddrPort{v4}, cell)
		_, _, err = reserve(t, ledger.NewSender(), epoch)
		require.ErrorIs(t, err, errMaybeFull, "the slots count against another resource too")
	})
}

func TestPeriodicEpochLeadsTheClockOfTheGNB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(999 * time.Microsecond)
		s := new(Ledger).NewSender()
		attempt, first, err := reserve(t, s, time.Time{})
		require.NoError(t, err)
		require.Equal(t, PeriodicLead-999*time.Microsecond, time.Until(first), "whole milliseconds")

		require.True(t, attempt.Rejected(ocudu.Reply{Kind: ocudu.EpochInPast, Clock: time.Now().Add(time.Minute)}))
		_, second, err := reserve(t, s, time.Time{})
		require.NoError(t, err)
		require.Equal(t, time.Minute, second.Sub(first))
	})
}

func TestClock(t *testing.T) {
	now := time.Now()
	later := now.Add(time.Minute)
	var c clock
	c.observe(now.Add(-time.Minute), now)
	require.Equal(t, -time.Minute, c.offset)

	c = clock{}
	c.observe(now.Add(-20*time.Minute), now)
	require.Zero(t, c.offset, "one reading is not enough for a large offset")
	c.observe(later.Add(-20*time.Minute), later)
	require.Equal(t, -20*time.Minute, c.offset)

	c = clock{}
	c.observe(time.Unix(0, 0), now)
	c.observe(time.Unix(0, 0), later)
	require.Zero(t, c.offset, "a stopped clock")
	c.observe(time.Unix(60, 0), later.Add(time.Minute))
	require.Equal(t, -maxOffset, c.offset)
}
