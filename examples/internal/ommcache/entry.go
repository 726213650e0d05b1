package ommcache

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/dialfence/dialfence/examples/internal/omm"
)

// An answer is how one request ended. It has a Catalog, a Location or a Problem, and is never changed.
type answer struct {
	At       time.Time    `json:"at"`
	Addrs    []netip.Addr `json:"addrs"` // where it came from; see netutil.Destinations
	Catalog  omm.Catalog  `json:"catalog,omitempty"`
	Location string       `json:"location,omitempty"`
	Problem  Problem      `json:"problem,omitempty"`

	Host      string        `json:"host,omitempty"`      // the URL's host name
	Namespace string        `json:"namespace,omitempty"` // that made the request
	Hold      time.Duration `json:"hold,omitempty"`      // 0 means holdTime
	Backoff   time.Duration `json:"backoff,omitempty"`   // doubles with each Problem in a row
}

func (a *answer) expiry() time.Time { return a.At.Add(cmp.Or(a.Hold, holdTime)) }

// An entry is what is known about one URL.
type entry struct {
	Last *answer `json:"last"`
	// Fallback is the last earlier answer that led to elements, if Last has none of its own.
	Fallback *answer `json:"fallback,omitempty"`
	// Owner is the namespace whose share of the cache the entry counts against.
	Owner string `json:"owner"`
	// Transfers are those of the last day.
	Transfers []*transfer `json:"transfers,omitempty"`

	lastUsed time.Time
}

func anyAnswer(source, *answer) bool { return true }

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
func (c *Cache) putAnswer(key string, a *answer) {
	if c.usage(key, func(*entry) bool { return true }).objects+len(a.Catalog) > maxObjects {
		a.Catalog, a.Problem = nil, CacheFull
	}
	e := cmp.Or(c.entries[key], &entry{})
	if e.Last == nil || len(a.Catalog) > 0 {
		e.Fallback, e.Owner = nil, a.Namespace
	} else if len(c.catalogOf(e.Last, maxRedirects, anyAnswer)) > 0 {
		e.Fallback = e.Last
	}
	e.Last, e.lastUsed = a, time.Now()
	c.entries[key], c.unsaved[key] = e, true
}

// removeUnused drops what no resource has asked for in the last holdTime.
func (c *Cache) removeUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		switch {
		case time.Since(e.lastUsed) <= holdTime || e.onHold():
		case !slices.ContainsFunc(e.Transfers, (*transfer).isLarge):
			delete(c.entries, key)
			c.unsaved[key] = true
		case e.objects() > 0: // its transfers still count, but its elements can go
			e.Last, e.Fallback = &answer{At: e.Last.At, Addrs: e.Last.Addrs, Host: e.Last.Host}, nil
			c.unsaved[key] = true
		}
	}
	maps.DeleteFunc(c.failures, func(_ failureKey, f failure) bool { return time.Since(f.retryAt) > maxBackoff })
}
