// Package cellqueue keeps count of the places that pushes take in gNB queues.
//
// A cell holds seven updates until their epochs pass, in arrival order. Nothing
// reads that queue back or cancels an entry, and an identical frame takes another
// place, so the sender has to do the accounting. A cell is known by its identity
// and the addresses of its gNB, so every resource and every name that leads there
// shares one account, and deleting a resource frees nothing.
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
	// MaxLead is how far ahead of its epoch an update may be sent. Everything
	// that arrives later waits behind it.
	MaxLead = 5 * time.Minute
	// LastCall is the time before an epoch in which an update may use the spare
	// places. A burst of edits therefore cannot shut out the last of them.
	LastCall = 10 * time.Second
	// Linger is how long after its epoch an update is taken to hold its place.
	Linger = time.Second

	// Places is how many places of a cell are used in the ordinary way.
	Places = 4
	// MaxPlaces includes the spare places. One is always left for someone else.
	MaxPlaces = ocudu.QueueSize - 1

	// idle is how long an empty account is kept, for what it knows of the gNB's clock.
	idle = 2 * MaxLead
)

// A Ledger holds the accounts of all cells. The zero Ledger is empty and ready for use.
type Ledger struct {
	mu       sync.Mutex
	accounts map[key]*account
	swept    time.Time
}

type key struct {
	addr netip.AddrPort
	cell ocudu.Cell
}

type account struct {
	places []*Place
	clock  clock
	used   time.Time
}

// A Place is one update that is, or may be, in a cell's queue.
type Place struct {
	// Epoch is the epoch to send.
	Epoch time.Time

	ledger    *Ledger
	accounts  []*account    // one for each address that the update may go to
	until     time.Time     // by the gNB's clock: the latest epoch of this update and those before it
	confirmed bool          // a gNB said that it is queued
	inFlight  chan struct{} // closed and set to nil by Settle
}

// A Request asks for a place.
type Request struct {
	Addrs []netip.AddrPort
	Cell  ocudu.Cell
	// Epoch is the update's own epoch. If it is zero, the update is stamped Lead
	// ahead. It then has no deadline, and never gets a spare place.
	Epoch time.Time
	Lead  time.Duration
	// Limit is the result of [Limit] when the sender made its note of the attempt.
	Limit int
	// Repeat marks a stamped update that may have been sent before. It is not
	// queued behind a later epoch, where copies of it would pile up.
	Repeat bool
}

// Full says why a Request got no place.
type Full struct {
	// Until is the next time at which the answer may differ.
	Until time.Time
	// Confirmed is true if a gNB acknowledged one of the updates in the way.
	// If none did, saying that the queue is full would tell a tenant that
	// something at that address reads WebSocket messages.
	Confirmed bool
}

// Limit returns how many places a cell may have taken, this update's included.
// epoch is zero for a stamped update.
func Limit(epoch, now time.Time) int {
	if !epoch.IsZero() && epoch.Sub(now) <= LastCall {
		return MaxPlaces
	}
	return Places
}

// Take returns a place, which the caller must Settle, or nil and the reason. If
// pushes in flight are in the way, it waits for their result until ctx ends.
func (l *Ledger) Take(ctx context.Context, r Request) (*Place, Full) {
	for {
		place, full, inFlight := l.try(r)
		if inFlight == nil {
			return place, full
		}
		select {
		case <-inFlight:
		case <-ctx.Done():
			return nil, full
		}
	}
}

func (l *Ledger) try(r Request) (_ *Place, _ Full, inFlight <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	p := &Place{Epoch: r.Epoch, ledger: l, accounts: l.open(r.Addrs, r.Cell, now), inFlight: make(chan struct{})}
	if r.Epoch.IsZero() {
		p.Epoch = now.Add(r.Lead).Round(0)
	}
	p.until = p.Epoch

	// The addresses may be one gNB's, so their places count together.
	var taken []*Place
	var full Full
	for _, a := range p.accounts {
		for _, other := range a.places {
			if slices.Contains(taken, other) {
				continue
			}
			taken = append(taken, other)
			full.Confirmed = full.Confirmed || other.confirmed
			if free := a.freeAt(other); full.Until.IsZero() || free.Before(full.Until) {
				full.Until = free
			}
			if other.until.After(p.until) {
				p.until = other.until
			}
			if other.inFlight != nil {
				inFlight = other.inFlight
			}
		}
	}
	if len(taken) >= r.Limit || r.Repeat && p.until.After(p.Epoch) {
		return nil, full, inFlight
	}
	for _, other := range taken {
		if other.inFlight != nil {
			other.until = p.until // it may yet arrive second
		}
	}
	p.book()
	return p, Full{}, nil
}

// Restore books places that an earlier process may have taken.
func (l *Ledger) Restore(addrs []netip.AddrPort, cell ocudu.Cell, until []time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	accounts := l.open(addrs, cell, time.Now())
	for _, t := range until {
		(&Place{accounts: accounts, until: t}).book()
	}
}

// A Fate is what became of an update.
type Fate int

// The fates of an update.
const (
	Unknown   Fate = iota // it may have arrived, so it keeps its place
	Queued                // a gNB accepted it
	NotQueued             // it was never sent, or a gNB refused it
)

// Settle records the update's fate, and the gNB's clock if a reply gave it.
// Only the first call counts.
func (p *Place) Settle(fate Fate, gnbClock time.Time) {
	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	if p.inFlight == nil {
		return
	}
	close(p.inFlight)
	p.inFlight = nil
	p.confirmed = fate == Queued
	for _, a := range p.accounts {
		if !gnbClock.IsZero() {
			a.clock.observe(gnbClock, time.Now())
		}
		if fate == NotQueued {
			a.places = slices.DeleteFunc(a.places, func(other *Place) bool { return other == p })
		}
	}
}

func (p *Place) book() {
	for _, a := range p.accounts {
		a.places = append(a.places, p)
	}
}

// open returns the accounts of a cell, without the places that are free by now.
func (l *Ledger) open(addrs []netip.AddrPort, cell ocudu.Cell, now time.Time) []*account {
	if l.accounts == nil {
		l.accounts = map[key]*account{}
	}
	if now.Sub(l.swept) > time.Minute {
		l.swept = now
		for k, a := range l.accounts {
			if a.expire(now); len(a.places) == 0 && now.Sub(a.used) > idle {
				delete(l.accounts, k)
			}
		}
	}
	var accounts []*account
	for _, addr := range addrs {
		a := l.accounts[key{addr, cell}]
		if a == nil {
			a = &account{}
			l.accounts[key{addr, cell}] = a
		}
		a.used = now
		a.expire(now)
		accounts = append(accounts, a)
	}
	return accounts
}

// freeAt returns the time, by our clock, at which the gNB has let go of p.
func (a *account) freeAt(p *Place) time.Time { return p.until.Add(Linger - a.clock.offset) }

func (a *account) expire(now time.Time) {
	a.places = slices.DeleteFunc(a.places, func(p *Place) bool { return p.inFlight == nil && !now.Before(a.freeAt(p)) })
}
