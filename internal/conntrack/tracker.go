package conntrack

import (
	"context"
	"maps"
	"sync"
)

// A Tracker holds the entries of open connections and of attempts to connect,
// each with the Owner that dialed it. The zero Tracker is ready to use.
type Tracker[Owner any] struct {
	mu     sync.Mutex
	scopes map[string]map[*Entry]Owner
}

// Register adds the entry for an attempt to connect, which must end with
// [Entry.Finish]. The attempt must use the returned context, which is cancelled
// if the entry is revoked.
func (t *Tracker[Owner]) Register(ctx context.Context, scope string, owner Owner, destinations []Destination) (context.Context, *Entry) {
	ctx, cancel := context.WithCancel(ctx)
	e := &Entry{Destinations: destinations, cancelAttempt: cancel}
	e.unregister = func() { t.remove(scope, e) }

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.scopes == nil {
		t.scopes = make(map[string]map[*Entry]Owner)
	}
	if t.scopes[scope] == nil {
		t.scopes[scope] = make(map[*Entry]Owner)
	}
	t.scopes[scope][e] = owner
	return ctx, e
}

func (t *Tracker[Owner]) remove(scope string, e *Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.scopes[scope], e)
	if len(t.scopes[scope]) == 0 {
		delete(t.scopes, scope)
	}
}

// All returns a snapshot of every entry.
func (t *Tracker[Owner]) All() map[*Entry]Owner {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make(map[*Entry]Owner)
	for _, entries := range t.scopes {
		maps.Copy(all, entries)
	}
	return all
}

// InScope returns a snapshot of the entries of one scope.
func (t *Tracker[Owner]) InScope(scope string) map[*Entry]Owner {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.scopes[scope])
}
