package ommcache

import (
	"net/netip"
	"time"

	"github.com/dialfence/dialfence/examples/internal/omm"
)

const (
	// holdTime is how long after an HTTP answer a URL is not requested again.
	// CelesTrak's data changes every two hours, and it may refuse an earlier repeat.
	holdTime = 2 * time.Hour

	// The size of the cache. A namespace that is over its share starts no new fetch.
	maxEntries          = 5000
	maxObjects          = 200_000
	maxNamespaceObjects = 50_000
)

// An answer is one HTTP response. It has a Catalog, a Location or a Problem, and is never changed.
type answer struct {
	At       time.Time    `json:"at"`
	Addrs    []netip.Addr `json:"addrs"` // where it came from; see netutil.Destinations
	Catalog  omm.Catalog  `json:"catalog,omitempty"`
	Location string       `json:"location,omitempty"`
	Problem  Problem      `json:"problem,omitempty"`
}

func (a *answer) expiry() time.Time { return a.At.Add(holdTime) }

// An entry is what is known about one URL.
type entry struct {
	Last *answer `json:"last"`
	// Fallback is the last earlier answer that led to elements, if Last has none of its own.
	Fallback *answer `json:"fallback,omitempty"`
	// Owner is the namespace whose share of the cache the elements count against.
	Owner string `json:"owner"`

	lastUsed time.Time
}

func (e *entry) onHold() bool { return time.Now().Before(e.Last.expiry()) }

func (e *entry) objects() int {
	if e.Fallback != nil {
		return len(e.Fallback.Catalog)
	}
	return len(e.Last.Catalog)
}

// lastGood returns the latest elements that src leads to, by way of usable answers only.
func (c *Cache) lastGood(src source, redirectsLeft int, usable func(source, *answer) bool) omm.Catalog {
	e := c.entries[src.key]
	if e == nil {
		return nil
	}
	for _, a := range []*answer{e.Last, e.Fallback} {
		if a == nil || !usable(src, a) {
			continue
		}
		e.lastUsed = time.Now()
		if catalog := c.catalogOf(a, redirectsLeft, usable); len(catalog) > 0 {
			return catalog
		}
	}
	return nil
}

func (c *Cache) catalogOf(a *answer, redirectsLeft int, usable func(source, *answer) bool) omm.Catalog {
	if a.Location == "" || redirectsLeft == 0 {
		return a.Catalog
	}
	next, err := parseSource(a.Location)
	if err != nil {
		return nil
	}
	return c.lastGood(next, redirectsLeft-1, usable)
}

// putAnswer makes a the last answer of a URL. It drops the elements if the cache has no room for them.
func (c *Cache) putAnswer(key, namespace string, a *answer) {
	if total, _ := c.countObjects(namespace, key); total+len(a.Catalog) > maxObjects {
		a.Catalog, a.Problem = nil, CacheFull
	}
	e := &entry{Last: a, Owner: namespace, lastUsed: time.Now()}
	if old := c.entries[key]; old != nil && len(a.Catalog) == 0 {
		e.Fallback, e.Owner = old.Fallback, old.Owner
		if len(c.catalogOf(old.Last, maxRedirects, func(source, *answer) bool { return true })) > 0 {
			e.Fallback = old.Last
		}
	}
	c.entries[key], c.unsaved[key] = e, true
}

// hasRoom reports whether a namespace may start a fetch of a URL. The namespace's share of
// the cache is checked before the fetch and not after it, because an answer is shared:
// dropping it would also affect the other namespaces that use the URL.
func (c *Cache) hasRoom(namespace, key string) bool {
	_, owned := c.countObjects(namespace, key)
	return owned < maxNamespaceObjects && (c.entries[key] != nil || len(c.entries) < maxEntries)
}

// countObjects counts the cached objects of all URLs but one: in total, and those that a namespace owns.
func (c *Cache) countObjects(namespace, exceptKey string) (total, owned int) {
	for key, e := range c.entries {
		if key == exceptKey {
			continue
		}
		total += e.objects()
		if e.Owner == namespace {
			owned += e.objects()
		}
	}
	return total, owned
}

// removeUnused drops what no resource has asked for in the last holdTime.
func (c *Cache) removeUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if time.Since(e.lastUsed) > holdTime && !e.onHold() {
			delete(c.entries, key)
			c.unsaved[key] = true
		}
	}
	for key, a := range c.accounts {
		a.expire()
		if len(a.URLs) == 0 && len(a.Requests) == 0 {
			delete(c.accounts, key)
			c.unsaved[key] = true
		}
	}
}
