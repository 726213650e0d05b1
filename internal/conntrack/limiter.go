package conntrack

import "sync"

// A Limiter counts the connections of each scope. The zero Limiter is ready to use.
type Limiter struct {
	mu     sync.Mutex
	counts map[string]int
}

// Acquire counts one more connection for scope, unless it already has limit.
// release may be called more than once.
func (l *Limiter) Acquire(scope string, limit int) (release func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts[scope] >= limit {
		return nil, false
	}
	if l.counts == nil {
		l.counts = make(map[string]int)
	}
	l.counts[scope]++
	return sync.OnceFunc(func() { l.release(scope) }), true
}

func (l *Limiter) release(scope string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[scope]--
	if l.counts[scope] == 0 {
		delete(l.counts, scope)
	}
}
