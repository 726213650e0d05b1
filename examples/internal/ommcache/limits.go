package ommcache

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// All tenants share the cluster's address, which CelesTrak blocks for 50 errors in 2 hours,
// and may block for 100 MB in a day. Its data changes every 2 hours, and a client must not
// repeat a request before then, whatever the answer was. Every unlisted host gets the
// same care. The limits are computed from the cache's entries.
const (
	holdTime = 2 * time.Hour
	day      = 24 * time.Hour
	maxHold  = day

	minBackoff = 15 * time.Second
	maxBackoff = 30 * time.Minute

	// Holds keep a host near dailyObjects, about 64 MB of CelesTrak's JSON. Large answers stop
	// at dailyBytes, and a namespace's new ones when it has wasted dailyWaste. Small ones go on.
	dailyObjects = 150_000
	dailyBytes   = 90_000_000
	dailyWaste   = 25_000_000

	largeBytes, largeObjects = 64 << 10, 150
	// unreadBytes is counted for what a server may have sent of a large answer that was abandoned.
	unreadBytes = 1 << 20

	// How many errors from a host, in holdTime, stop a request. The levels keep tenants
	// whose URLs fail from blocking those whose URLs do not.
	maxOwnErrors        = 12 // the namespace's own, for a URL that has never worked
	maxErrorsIfFailing  = 20 // everyone's, for such a URL, if the namespace has any
	maxErrors           = 40 // everyone's, for such a URL
	maxErrorsIfItWorked = 48 // everyone's, for any URL
)

// The size of the cache, in all and for one namespace.
const (
	maxURLs, maxNamespaceURLs       = 5000, 200
	maxObjects, maxNamespaceObjects = 200_000, 50_000
)

func nextBackoff(last time.Duration) time.Duration { return min(max(2*last, minBackoff), maxBackoff) }

// isMirror reports whether the admin has listed the server, which exempts its errors
// from the limits. Listing CelesTrak itself does not change its rules.
func (f *fetch) isMirror() bool {
	name := "." + strings.TrimSuffix(f.target.Name, ".")
	return f.access == listed && !strings.HasSuffix(name, ".celestrak.org") && !strings.HasSuffix(name, ".celestrak.com")
}

// sameHost compares both the name and the address, so that another name for a server gains nothing.
func (f *fetch) sameHost(a *answer) bool {
	return a.Host != "" && a.Host == f.target.Name ||
		slices.ContainsFunc(a.Addrs, func(addr netip.Addr) bool {
			return addr.IsValid() && slices.Contains(f.addrs, addr) // it is not valid if a proxy resolves the name
		})
}

// holdFor returns how long after a response its URL is not requested again.
func (c *Cache) holdFor(f *fetch, r *response, failed bool) time.Duration {
	hold := holdTime
	switch {
	case failed && (f.isMirror() || r.retryAfter > 0 && (r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests)):
		hold = f.backoff
	case !failed && !f.isMirror():
		objects := len(r.catalog) + c.usage(f.key, func(e *entry) bool { return f.sameHost(e.Last) }).objects
		hold = max(hold, day/dailyObjects*time.Duration(objects))
	}
	return min(max(hold, r.retryAfter), maxHold)
}

// parseRetryAfter reads seconds or a date. It returns 0 for anything else.
func parseRetryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// tooManyErrors reports whether the host's recent errors forbid a request. Every answer
// without elements counts, and so does a request that is still under way.
func (c *Cache) tooManyErrors(f *fetch) bool {
	if f.isMirror() {
		return false
	}
	var all, own int
	for key, e := range c.entries {
		if a := e.Last; key != f.key && len(a.Catalog) == 0 && time.Since(a.At) < holdTime && f.sameHost(a) {
			all++
			if a.Namespace == f.namespace {
				own++
			}
		}
	}
	switch {
	case len(c.lastGood(f.source, maxRedirects, anyAnswer)) > 0:
		return all >= maxErrorsIfItWorked
	case own > 0:
		return all >= maxErrorsIfFailing || own >= maxOwnErrors
	}
	return all >= maxErrors
}

// A transfer is the body of one answer, complete or not.
type transfer struct {
	At        time.Time `json:"at"`
	Namespace string    `json:"namespace"`
	Bytes     int       `json:"bytes"`
	Useful    bool      `json:"useful,omitempty"` // it has ended, and gave elements
}

func (t *transfer) isOld() bool   { return time.Since(t.At) >= day }
func (t *transfer) isLarge() bool { return t.Bytes >= largeBytes && !t.isOld() }

var errTooMuchData = &problemError{RateLimited, errors.New("the host has sent too much data in the last day")}

// countBytes adds to f's transfer as it arrives, so that fetches at the same time see
// each other. After an error the download must stop.
func (c *Cache) countBytes(f *fetch, n int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &f.transfer
	if e := c.entries[f.key]; e != nil && t.Bytes == 0 && n > 0 && !f.isMirror() {
		t.At, t.Namespace = time.Now(), f.namespace
		e.Transfers = append(slices.DeleteFunc(e.Transfers, (*transfer).isOld), t)
	}
	t.Bytes += n
	if t.Bytes%largeBytes < n && c.tooMuchData(f) { // once in each largeBytes
		return errTooMuchData
	}
	return nil
}

// tooMuchData reports whether the host's data of the last day forbids f to start or go on.
func (c *Cache) tooMuchData(f *fetch) bool {
	if f.isMirror() {
		return false
	}
	var all, wasted int
	for _, e := range c.entries {
		for _, t := range e.Transfers {
			if t.isOld() || !f.sameHost(e.Last) {
				continue
			}
			all += t.Bytes
			if t.isLarge() && !t.Useful && t.Namespace == f.namespace {
				wasted += t.Bytes
			}
		}
	}
	if objects := len(c.lastGood(f.source, maxRedirects, anyAnswer)); objects > 0 {
		return all >= dailyBytes && (objects >= largeObjects || f.transfer.isLarge())
	}
	return wasted >= dailyWaste || wasted > 0 && all >= dailyBytes
}

// hasRoom reports whether a namespace may start a fetch of a URL. The namespace's share of
// the cache is checked before the fetch and not after it, because an answer is shared:
// dropping it would also affect the other namespaces that use the URL.
func (c *Cache) hasRoom(namespace, key string) bool {
	owned := c.usage(key, func(e *entry) bool { return e.Owner == namespace })
	return owned.objects < maxNamespaceObjects && (c.entries[key] != nil || owned.urls < maxNamespaceURLs && len(c.entries) < maxURLs)
}

type usage struct{ urls, objects int }

// usage adds up the entries that match, other than that of one key.
func (c *Cache) usage(exceptKey string, match func(*entry) bool) (total usage) {
	for key, e := range c.entries {
		if key != exceptKey && match(e) {
			total.urls++
			total.objects += e.objects()
		}
	}
	return total
}
