package ommcache

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dialfence/dialfence/examples/internal/omm"
)

// maxValue is the size of the largest value that a Store must hold. A ConfigMap holds 1 MiB.
const maxValue = 1 << 20

// A Store keeps the state of a Cache across restarts. No tenant may be able to
// write to it. A key is valid as the name of a Kubernetes object.
type Store interface {
	List(ctx context.Context) (map[string][]byte, error)
	Put(ctx context.Context, key string, value []byte) error
	// Delete succeeds if there is no such key.
	Delete(ctx context.Context, key string) error
}

const (
	// The Store has one key for each URL, whose value is an entry as gzipped JSON.
	entryPrefix = "ntn-source-"

	storeTimeout = 10 * time.Second
	loadTimeout  = time.Minute
	loadRetry    = 10 * time.Second
)

// storage is the state of a Cache's use of its Store. Its locks are taken before Cache.mu.
type storage struct {
	loading  sync.Mutex
	loaded   bool
	loadErr  error
	failedAt time.Time

	saving sync.Mutex // keeps an older value from overwriting a newer one
}

// load reads the Store, once. Nothing is fetched before it has succeeded.
func (c *Cache) load(ctx context.Context) error {
	s := &c.storage
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.loaded || s.loadErr != nil && time.Since(s.failedAt) < loadRetry {
		return s.loadErr
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	values, err := c.opts.Store.List(ctx)
	s.loaded, s.loadErr, s.failedAt = err == nil, err, time.Now()
	if err != nil {
		c.opts.Logger.Error(err, "Cannot read the saved fetches, so nothing is fetched")
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for key, value := range values {
		if err := c.restore(key, value); err != nil {
			c.opts.Logger.Info("Discarding saved state", "name", key, "cause", err.Error())
			c.unsaved[key] = true
		}
	}
	return nil
}

func (c *Cache) restore(key string, value []byte) error {
	text, err := gzip.NewReader(bytes.NewReader(value))
	if err != nil {
		return err
	}
	e := &entry{lastUsed: time.Now()}
	if err := json.NewDecoder(text).Decode(e); err != nil {
		return err
	}
	if e.Last == nil || time.Until(e.Last.At) > holdTime {
		return errors.New("it has no answer, or one from the future")
	}
	c.entries[key] = e
	return nil
}

// saveAll saves every change. What fails is tried again by the next call.
func (c *Cache) saveAll(ctx context.Context) {
	c.mu.Lock()
	keys := slices.Sorted(maps.Keys(c.unsaved))
	c.mu.Unlock()
	for _, key := range keys {
		err := c.save(ctx, key)
		if err != nil {
			c.opts.Logger.Error(err, "Cannot save a fetch; will retry", "name", key)
		}
		// A key that is refused, as by a quota, must not hold up the others. After a timeout they would only wait too.
		if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return
		}
	}
}

// save brings one key of the Store up to date.
func (c *Cache) save(ctx context.Context, key string) error {
	c.storage.saving.Lock()
	defer c.storage.saving.Unlock()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()

	text, changed, err := c.takeChange(key)
	switch {
	case !changed:
		return nil
	case err == nil && text == nil:
		err = c.opts.Store.Delete(ctx, key)
	case err == nil:
		err = c.opts.Store.Put(ctx, key, compress(text))
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unsaved[key] = true
	}
	return err
}

// takeChange marks a key as saved, and returns its JSON, or nil if it was removed.
func (c *Cache) takeChange(key string) (text []byte, changed bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = c.unsaved[key]
	delete(c.unsaved, key)
	if e := c.entries[key]; changed && e != nil {
		text, err = json.Marshal(e)
	}
	return text, changed, err
}

func compress(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(text) // writing to a Buffer cannot fail
	_ = w.Close()
	return out.Bytes()
}

// fitsInStore leaves room for the rest of an entry.
func fitsInStore(catalog omm.Catalog) bool {
	text, err := catalog.MarshalJSON()
	return err == nil && len(compress(text)) <= maxValue-4*maxURLLength
}
