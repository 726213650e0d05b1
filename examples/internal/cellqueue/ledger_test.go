package cellqueue

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

var (
	cell   = ocudu.Cell{PLMN: "00101", NCI: 1}
	v4, v6 = netip.MustParseAddrPort("192.0.2.1:8001"), netip.MustParseAddrPort("[2001:db8::1]:8001")
)

func at(lead time.Duration, addrs ...netip.AddrPort) request {
	now := time.Now()
	return request{addrs: addrs, cell: cell, epoch: now.Add(lead), limit: slotLimit(now.Add(lead), now)}
}

func periodic(repeat bool) request {
	return request{addrs: []netip.AddrPort{v4}, cell: cell, lead: 5 * time.Second, repeat: repeat, limit: slotLimit(time.Time{}, time.Now())}
}

// fill reserves slots, each with the given outcome, until none is left or it has 100.
func fill(l *Ledger, r request, result outcome) (n int, full queueFull) {
	for ; n < 100; n++ {
		var p *slot
		if p, full = l.reserve(context.Background(), r); p == nil {
			break
		}
		p.finish(result, time.Time{})
	}
	return n, full
}

func TestSpareSlotsAreKeptForTheFinalWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		r := at(time.Minute, v4)
		n, full := fill(&l, r, queued)
		require.Equal(t, NormalSlots, n)
		require.Equal(t, queueFull{until: r.epoch.Add(gracePeriod), confirmed: true}, full)

		time.Sleep(time.Minute - FinalWindow)
		n, _ = fill(&l, periodic(false), queued)
		require.Zero(t, n)
		n, _ = fill(&l, at(FinalWindow, v4), queued)
		require.Equal(t, MaxSlots-NormalSlots, n)

		time.Sleep(FinalWindow + gracePeriod)
		n, _ = fill(&l, periodic(false), queued)
		require.Equal(t, NormalSlots, n)
	})
}

func TestOutcomes(t *testing.T) {
	var l Ledger
	n, _ := fill(&l, at(time.Minute, v4), notQueued)
	require.Equal(t, 100, n)
	n, full := fill(&l, at(time.Minute, v4), unknown)
	require.Equal(t, NormalSlots, n)
	require.False(t, full.confirmed)
}

func TestQueuesAreByAddressAndCell(t *testing.T) {
	var l Ledger
	l.restore([]netip.AddrPort{v6}, cell, []time.Time{time.Now().Add(time.Minute)})
	n, _ := fill(&l, at(time.Minute, v4, v6), queued)
	require.Equal(t, NormalSlots-1, n)
	n, _ = fill(&l, at(time.Minute, v6), queued)
	require.Zero(t, n)

	other := at(time.Minute, v6)
	other.cell.NCI++
	n, _ = fill(&l, other, queued)
	require.Equal(t, NormalSlots, n)
	n, _ = fill(&l, at(time.Minute, netip.AddrPortFrom(v6.Addr(), 8002)), queued)
	require.Equal(t, NormalSlots, n)
}

func TestArrivalOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		early, _ := l.reserve(t.Context(), at(time.Second, v4))
		far, _ := l.reserve(t.Context(), at(MaxLead, v4))
		far.finish(queued, time.Time{}) // it overtakes
		early.finish(queued, time.Time{})

		n, _ := fill(&l, periodic(true), queued)
		require.Zero(t, n, "a repeat is not queued behind a later epoch")
		n, _ = fill(&l, periodic(false), queued)
		require.Equal(t, NormalSlots-2, n)
		time.Sleep(MaxLead - time.Second)
		n, _ = fill(&l, periodic(false), queued)
		require.Zero(t, n, "all of them wait for the far epoch")
	})
}

func TestReserveWaitsForPushesInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		for range NormalSlots {
			p, _ := l.reserve(t.Context(), at(time.Minute, v4))
			time.AfterFunc(3*time.Second, func() { p.finish(notQueued, time.Time{}) })
		}
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p, _ := l.reserve(short, at(time.Minute, v4))
		require.Nil(t, p)
		p, _ = l.reserve(t.Context(), at(time.Minute, v4))
		require.NotNil(t, p)
	})
}

func TestIdleQueuesAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		fill(&l, at(time.Minute, v4), queued)
		time.Sleep(idleTimeout + time.Second)
		fill(&l, at(time.Minute, v6), queued)
		require.Len(t, l.queues, 1)
	})
}

// The gNB here is a plain arrival-order queue with a clock of its own.
func TestQueueNeverFills(t *testing.T) {
	for seed, skew := range []time.Duration{0, 0, 0, -500 * time.Millisecond, -40 * time.Second, -MaxLead, 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			var l Ledger
			var queue []time.Time
			sent := 0
			for range 5000 {
				time.Sleep(time.Duration(random.ExpFloat64() * float64(2*time.Second)))
				r := []request{
					periodic(true), periodic(false), at(time.Duration(random.Int64N(int64(FinalWindow))), v4),
					at(time.Duration(random.Int64N(int64(MaxLead))), v4, v6),
				}[random.IntN(4)]
				p, _ := l.reserve(t.Context(), r)
				if p == nil {
					continue
				}
				clock := time.Now().Add(skew)
				for len(queue) > 0 && !queue[0].After(clock) {
					queue = queue[1:]
				}
				queue = append(queue, p.epoch)
				require.Less(t, len(queue), ocudu.QueueSize, "skew %v", skew)
				if sent++; sent%5 == 0 {
					p.finish(unknown, time.Time{})
				} else {
					p.finish(queued, clock)
				}
			}
			require.Greater(t, sent, 50)
		})
	}
}
