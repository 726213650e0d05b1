package happyeyeballs

import (
	"context"
	"net"
)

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
