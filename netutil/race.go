package netutil

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// maxAttempts bounds the connections of one dial, however many answers DNS gives.
	maxAttempts = 64

	// An attempt gets a head start of maxStagger (RFC 8305), or less if the
	// deadline would otherwise pass before every address was tried.
	maxStagger = 250 * time.Millisecond
	minStagger = 10 * time.Millisecond
)

// interleave alternates between the families, starting with that of the first
// item and keeping the order within each. It keeps at most maxAttempts.
func interleave[T any](items []T, is4 func(T) bool) []T {
	if len(items) == 1 {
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
	return mixed[:min(len(mixed), maxAttempts)]
}

// race runs attempts 0 to n-1, staggered, until one succeeds. It cancels the
// others and closes what they open. started is how many it began.
func race[C io.Closer](ctx context.Context, n int, attempt func(ctx context.Context, i int) (C, error)) (winner C, started int, err error) {
	if err := ctx.Err(); err != nil {
		return winner, 0, err
	}
	if n == 1 {
		winner, err = attempt(ctx, 0)
		return winner, 1, withContextError(ctx, err)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn C
		err  error
	}
	results := make(chan result) // unbuffered, so each connection has exactly one owner
	timer := time.NewTimer(maxStagger)
	defer timer.Stop()

	for failed := 0; failed < n; {
		if started < n && ctx.Err() == nil {
			go func(i int) {
				conn, err := attempt(ctx, i)
				select {
				case results <- result{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(started)
			timer.Reset(stagger(ctx, n-started))
			started++
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.conn, started, nil
			}
			if failed++; err == nil || weight(r.err) > weight(err) {
				err = r.err
			}
		case <-timer.C:
		case <-ctx.Done():
			if err == nil {
				err = ctx.Err()
			}
			failed = n
		}
	}
	return winner, started, withContextError(ctx, fmt.Errorf("tried %d addresses: %w", started, err))
}

// weight says how much a failed attempt tells the admin. A race reports the first of the weightiest.
func weight(err error) int {
	if errors.Is(err, ErrDenied) { // a revocation
		return 2
	}
	if refusal, ok := errors.AsType[*ProxyError](err); ok && refusal.StatusCode/100 == 4 {
		return 1
	}
	return 0
}

// stagger returns the head start for an attempt when left addresses, its own included, remain.
func stagger(ctx context.Context, left int) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return maxStagger
	}
	return min(max(time.Until(deadline)/time.Duration(left), minStagger), maxStagger)
}

// withContextError makes a failure that happened after ctx ended match the
// context's error. A socket's own deadline can fire before the context's timer.
func withContextError(ctx context.Context, err error) error {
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
