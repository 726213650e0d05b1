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

func at(lead time.Duration, addrs ...netip.AddrPort) Request {
	now := time.Now()
	return Request{Addrs: addrs, Cell: cell, Epoch: now.Add(lead), Limit: Limit(now.Add(lead), now)}
}

func stamped(repeat bool) Request {
	return Request{Addrs: []netip.AddrPort{v4}, Cell: cell, Lead: 5 * time.Second, Repeat: repeat, Limit: Limit(time.Time{}, time.Now())}
}

// fill takes places with the given fate until there is none, or it has 100.
func fill(l *Ledger, r Request, fate Fate) (n int, full Full) {
	for ; n < 100; n++ {
		var p *Place
		if p, full = l.Take(context.Background(), r); p == nil {
			break
		}
		p.Settle(fate, time.Time{})
	}
	return n, full
}

func TestSparePlacesAreKeptForTheLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		r := at(time.Minute, v4)
		n, full := fill(&l, r, Queued)
		require.Equal(t, Places, n)
		require.Equal(t, Full{Until: r.Epoch.Add(Linger), Confirmed: true}, full)

		time.Sleep(time.Minute - LastCall)
		n, _ = fill(&l, stamped(false), Queued)
		require.Zero(t, n)
		n, _ = fill(&l, at(LastCall, v4), Queued)
		require.Equal(t, MaxPlaces-Places, n)

		time.Sleep(LastCall + Linger)
		n, _ = fill(&l, stamped(false), Queued)
		require.Equal(t, Places, n)
	})
}

func TestFates(t *testing.T) {
	var l Ledger
	n, _ := fill(&l, at(time.Minute, v4), NotQueued)
	require.Equal(t, 100, n)
	n, full := fill(&l, at(time.Minute, v4), Unknown)
	require.Equal(t, Places, n)
	require.False(t, full.Confirmed)
}

func TestAccountsAreByAddressAndCell(t *testing.T) {
	var l Ledger
	l.Restore([]netip.AddrPort{v6}, cell, []time.Time{time.Now().Add(time.Minute)})
	n, _ := fill(&l, at(time.Minute, v4, v6), Queued)
	require.Equal(t, Places-1, n)
	n, _ = fill(&l, at(time.Minute, v6), Queued)
	require.Zero(t, n)

	other := at(time.Minute, v6)
	other.Cell.NCI++
	n, _ = fill(&l, other, Queued)
	require.Equal(t, Places, n)
	n, _ = fill(&l, at(time.Minute, netip.AddrPortFrom(v6.Addr(), 8002)), Queued)
	require.Equal(t, Places, n)
}

func TestArrivalOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		early, _ := l.Take(t.Context(), at(time.Second, v4))
		far, _ := l.Take(t.Context(), at(MaxLead, v4))
		far.Settle(Queued, time.Time{}) // it overtakes
		early.Settle(Queued, time.Time{})

		n, _ := fill(&l, stamped(true), Queued)
		require.Zero(t, n, "a repeat is not queued behind a later epoch")
		n, _ = fill(&l, stamped(false), Queued)
		require.Equal(t, Places-2, n)
		time.Sleep(MaxLead - time.Second)
		n, _ = fill(&l, stamped(false), Queued)
		require.Zero(t, n, "all of them wait for the far epoch")
	})
}

func TestTakeWaitsForPushesInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		for range Places {
			p, _ := l.Take(t.Context(), at(time.Minute, v4))
			time.AfterFunc(3*time.Second, func() { p.Settle(NotQueued, time.Time{}) })
		}
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p, _ := l.Take(short, at(time.Minute, v4))
		require.Nil(t, p)
		p, _ = l.Take(t.Context(), at(time.Minute, v4))
		require.NotNil(t, p)
	})
}

func TestIdleAccountsAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		fill(&l, at(time.Minute, v4), Queued)
		time.Sleep(idle + time.Second)
		fill(&l, at(time.Minute, v6), Queued)
		require.Len(t, l.accounts, 1)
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
				r := []Request{
					stamped(true), stamped(false), at(time.Duration(random.Int64N(int64(LastCall))), v4),
					at(time.Duration(random.Int64N(int64(MaxLead))), v4, v6),
				}[random.IntN(4)]
				p, _ := l.Take(t.Context(), r)
				if p == nil {
					continue
				}
				clock := time.Now().Add(skew)
				for len(queue) > 0 && !queue[0].After(clock) {
					queue = queue[1:]
				}
				queue = append(queue, p.Epoch)
				require.Less(t, len(queue), ocudu.QueueSize, "skew %v", skew)
				if sent++; sent%5 == 0 {
					p.Settle(Unknown, time.Time{})
				} else {
					p.Settle(Queued, clock)
				}
			}
			require.Greater(t, sent, 50)
		})
	}
}
