package ommcache

import (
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
// same care. Nothing is counted separately: the limits are computed from the cached answers.
const (
	holdTime = 2 * time.Hour
	maxHold  = 24 * time.Hour

	minBackoff = 15 * time.Second
	maxBackoff = 30 * time.Minute

	// dailyObjects is about 85 MB of CelesTrak's JSON.
	dailyObjects = 200_000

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
		hold = max(hold, 24*time.Hour/dailyObjects*time.Duration(objects))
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
