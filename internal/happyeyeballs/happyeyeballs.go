// Package happyeyeballs connects to the first of several addresses that answers
// (RFC 8305). net.Dialer does that only for names that it resolves itself.
package happyeyeballs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	// maxAddresses limits the attempts of one dial, however many answers DNS gives.
	maxAddresses = 64
	// maxOpen limits the attempts of one dial that are in progress at once.
	maxOpen = 4

	// attemptDelay is how long a silent attempt delays the next one.
	attemptDelay = 250 * time.Millisecond
	// replaceAfter is how long an attempt runs before the next may replace it,
	// once maxOpen are open. It leaves time to resend a lost SYN.
	replaceAfter = 1500 * time.Millisecond
	// minDelay is as far as a near deadline can shorten either wait.
	minDelay = 10 * time.Millisecond
)

// An Attempt connects to one address. It must return soon after its context ends.
type Attempt func(context.Context) (net.Conn, error)

// A Result says how a race went.
type Result struct {
	Conn    net.Conn // nil if every attempt failed
	Winner  int      // the index of the attempt that opened Conn
	Started int      // attempts[:Started] were started
}

// Interleave orders items for a race. It alternates between IPv4 and IPv6,
// starting with the family of the first item and keeping the order within each
// family. It keeps at most 64 items.
func Interleave[T any](items []T, is4 func(T) bool) []T {
	if len(items) <= 1 {
		return items
	}
	var first, second []T
	for _, item := range items {
		if is4(item) == is4(items[0]) {
			first = append(first, item)
		} else {
			second = append(second, item)
		}
	}
	mixed := make([]T, 0, len(items))
	for i := range max(len(first), len(second)) {
		if i < len(first) {
			mixed = append(mixed, first[i])
		}
		if i < len(second) {
			mixed = append(mixed, second[i])
		}
	}
	return mixed[:min(len(mixed), maxAddresses)]
}

// Race runs attempts in order until one succeeds, and then cancels the others
// and closes what they open. The next attempt starts when one fails or stays
// silent, and at most 4 are open at once.
//
// If all fail, the error is the first of those for which priority is highest.
// A positive priority also marks an error as worth reporting from an attempt
// that Race itself cancelled.
func Race(ctx context.Context, attempts []Attempt, priority func(error) int) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if len(attempts) == 1 {
		conn, err := attempts[0](ctx)
		return Result{Conn: conn, Started: 1}, WithContextError(ctx, err)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &race{attempts: attempts, priority: priority, finished: make(chan *openAttempt), timer: time.NewTimer(attemptDelay)}
	defer r.timer.Stop()
	if winner := r.run(ctx); winner != nil {
		return Result{Conn: winner.conn, Winner: winner.index, Started: r.started}, nil
	}
	if r.err == nil {
		r.err = ctx.Err()
	}
	return Result{Started: r.started}, WithContextError(ctx, fmt.Errorf("tried %d addresses: %w", r.started, r.err))
}

type race struct {
	attempts []Attempt
	priority func(error) int
	finished chan *openAttempt // unbuffered, so that each connection has exactly one owner
	timer    *time.Timer       // fires when the next attempt is due
	open     []*openAttempt    // oldest first
	started  int
	err      error
}

type openAttempt struct {
	index    int
	start    time.Time
	cancel   context.CancelFunc
	replaced bool // cancelled to make room for another

	conn net.Conn
	err  error
}

// run returns the winner, or nil if every attempt fails or ctx ends.
func (r *race) run(ctx context.Context) *openAttempt {
	for r.startNext(ctx); len(r.open) > 0; r.startNext(ctx) {
		select {
		case a := <-r.finished:
			if a.err == nil {
				return a
			}
			r.recordFailure(a)
		case <-r.timer.C:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// startNext starts an attempt if one is left. If there is no room it cancels an
// open one instead, whose failure brings run back here.
func (r *race) startNext(ctx context.Context) {
	if r.started == len(r.attempts) || ctx.Err() != nil {
		return
	}
	if len(r.open) == maxOpen {
		// The oldest stays, so that a slow host with many addresses is still reached.
		r.open[1].replaced = true
		r.open[1].cancel()
		return
	}

	attemptCtx, cancel := context.WithCancel(ctx)
	a := &openAttempt{index: r.started, start: time.Now(), cancel: cancel}
	r.open = append(r.open, a)
	r.timer.Reset(r.delay(ctx))
	r.started++
	go func() {
		defer cancel()
		a.conn, a.err = r.attempts[a.index](attemptCtx)
		select {
		case r.finished <- a:
		case <-ctx.Done():
			if a.err == nil {
				a.conn.Close()
			}
		}
	}()
}

// delay returns the head start of the attempt that is starting. It shrinks if
// the deadline would otherwise pass before every address was tried.
func (r *race) delay(ctx context.Context) time.Duration {
	delay := attemptDelay
	if len(r.open) == maxOpen {
		delay = max(delay, replaceAfter-time.Since(r.open[1].start))
	}
	if deadline, ok := ctx.Deadline(); ok {
		share := time.Until(deadline) / time.Duration(len(r.attempts)-r.started)
		delay = min(delay, max(share, minDelay))
	}
	return delay
}

func (r *race) recordFailure(a *openAttempt) {
	i := slices.Index(r.open, a)
	r.open = slices.Delete(r.open, i, i+1)
	if a.replaced && r.priority(a.err) == 0 {
		return // its error is only our own cancellation
	}
	if r.err == nil || r.priority(a.err) > r.priority(r.err) {
		r.err = a.err
	}
}

// WithContextError makes a failure that happened after ctx ended match the
// context's error. A socket's own deadline can fire before the context's timer.
func WithContextError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ctxErr := ctx.Err()
	if deadline, ok := ctx.Deadline(); ctxErr == nil && ok && !time.Now().Before(deadline) {
		ctxErr = context.DeadlineExceeded
	}
	if ctxErr == nil || errors.Is(err, ctxErr) {
		return err
	}
	return fmt.Errorf("%w: %w", ctxErr, err)
}

// RaceOnce returns a function that connects to one host many times, such as to
// the proxy for each address of a target. The first call gets the attempts from
// prepare and races them. Later calls wait for that race and repeat its winner,
// or its error, so that races inside a race do not multiply the open sockets.
func RaceOnce(prepare func(context.Context) ([]Attempt, error), priority func(error) int) Attempt {
	r := &raceOnce{prepare: prepare, priority: priority, lock: make(chan struct{}, 1)}
	return r.connect
}

type raceOnce struct {
	prepare  func(context.Context) ([]Attempt, error)
	priority func(error) int

	lock   chan struct{} // a mutex that a context can interrupt
	repeat Attempt       // set once a race has run to its end
}

func (r *raceOnce) connect(ctx context.Context) (net.Conn, error) {
	select {
	case r.lock <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if repeat := r.repeat; repeat != nil {
		<-r.lock
		return repeat(ctx)
	}
	defer func() { <-r.lock }()

	conn, err := r.race(ctx)
	if err != nil && ctx.Err() == nil { // after a cancellation, the next caller races again
		r.repeat = func(context.Context) (net.Conn, error) { return nil, err }
	}
	return conn, err
}

func (r *raceOnce) race(ctx context.Context) (net.Conn, error) {
	attempts, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	result, err := Race(ctx, attempts, r.priority)
	if err != nil {
		return nil, err
	}
	r.repeat = attempts[result.Winner]
	return result.Conn, nil
}
