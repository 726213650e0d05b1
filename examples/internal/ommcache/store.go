package ommcache

import (
	"context"
	"maps"
	"sync"
)

// MaxValue is the size of the largest value that a Store must hold. A ConfigMap holds 1 MiB.
const MaxValue = 1 << 20

// A Store keeps the state of a Cache across restarts. No tenant may be able to
// write to it. A key is valid as the name of a Kubernetes object.
type Store interface {
	List(ctx context.Context) (map[string][]byte, error)
	Put(ctx context.Context, key string, value []byte) error
	// Delete succeeds if there is no such key.
	Delete(ctx context.Context, key string) error
}

// A MemoryStore is a Store for tests and for the demo. The zero MemoryStore is empty.
type MemoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

// List returns every value by its key.
func (s *MemoryStore) List(context.Context) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.values), nil
}

// Put sets the value of a key.
func (s *MemoryStore) Put(_ context.Context, key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	s.values[key] = value
	return nil
}

// Delete removes a key.
func (s *MemoryStore) Delete(_ context.Context, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, key)
	return nil
}
