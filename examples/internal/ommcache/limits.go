package ommcache

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// A request is one HTTP request that was sent, or is being sent.
type request struct {
	At time.Time `json:"at"`
	// Hosts are the name and the address. A limit applies to each, so that
	// another name for the same server does not get around it.
	Hosts []string `json:"hosts"`
	// Until the request ends, the worst case is assumed: Error is true, and Bytes is
	// maxBody.
	Error bool  `json:"error,omitempty"` // the status was not 200
	Bytes int64 `json:"bytes,omitempty"`

	inFlight bool
}

// A limit restricts what one host gets from the controller in a sliding window of time.
type limit struct {
	name         string
	window       time.Duration
	cost         func(*request) int64
	perHost      int64
	perNamespace int64 // one namespace's share of perHost
}

const (
	longestWindow = 24 * time.Hour
	// maxNamespaceRequests limits a namespace's requests to all hosts together, in holdTime.
	maxNamespaceRequests = 200
	// inFlightRetry is the wait when a limit may free up as soon as another request ends.
	inFlightRetry = 5 * time.Second
	// inFlightPoll is how often such a limit is checked by a fetch that is already connected.
	inFlightPoll = 200 * time.Millisecond
)

// CelesTrak blocks an address for 50 errors in 2 hours, and may for 100 MB in a day. The
// limits are checked only before a request starts, so the total of bytes can exceed its
// limit by up to maxBody.
var limits = []limit{
	{name: "requests", window: holdTime, perHost: 200, perNamespace: 50, cost: func(*request) int64 { return 1 }},
	{name: "errors", window: holdTime, perHost: 40, perNamespace: 12, cost: errorCost},
	{name: "bytes", window: longestWindow, perHost: 83e6, perNamespace: 55e6, cost: func(r *request) int64 { return r.Bytes }},
}

func errorCost(r *request) int64 {
	if r.Error {
		return 1
	}
	return 0
}

// A limitError says which limit was reached, and when to try again.
type limitError struct {
	what    string
	retryAt time.Time
}

func (e *limitError) Error() string { return "reached the limit of " + e.what }

// countRequest adds a request to a namespace's account, unless a limit forbids it.
func (c *Cache) countRequest(own *account, name string, addrs []netip.Addr) (*request, *limitError) {
	r := &request{At: time.Now(), Error: true, Bytes: maxBody, inFlight: true}
	if name != "" {
		r.Hosts = append(r.Hosts, name)
	}
	for _, addr := range addrs {
		if addr.IsValid() { // it is not if a proxy resolves the name
			r.Hosts = append(r.Hosts, addr.String())
		}
	}

	if retryAt := limits[0].reached(own.Requests, maxNamespaceRequests); !retryAt.IsZero() {
		return nil, &limitError{"requests of one namespace", retryAt}
	}
	for _, host := range r.Hosts {
		ours, all := requestsTo(host, own), requestsTo(host, slices.Collect(maps.Values(c.accounts))...)
		for _, l := range limits {
			if retryAt := l.reached(ours, l.perNamespace); !retryAt.IsZero() {
				return nil, &limitError{fmt.Sprintf("%s of one namespace for %s", l.name, host), retryAt}
			}
			if retryAt := l.reached(all, l.perHost); !retryAt.IsZero() {
				return nil, &limitError{fmt.Sprintf("%s for %s", l.name, host), retryAt}
			}
		}
	}
	own.Requests = append(own.Requests, r)
	return r, nil
}

func requestsTo(host string, accounts ...*account) (matching []*request) {
	for _, a := range accounts {
		for _, r := range a.Requests {
			if slices.Contains(r.Hosts, host) {
				matching = append(matching, r)
			}
		}
	}
	return matching
}

// reached returns the zero time if the total cost of requests is below maxCost. Otherwise
// it returns the next time at which that total may go down.
func (l limit) reached(requests []*request, maxCost int64) time.Time {
	var total int64
	now := time.Now()
	retryAt := now.Add(l.window)
	for _, r := range requests {
		ends := r.At.Add(l.window)
		if !ends.After(now) || l.cost(r) == 0 {
			continue
		}
		total += l.cost(r)
		if r.inFlight {
			ends = now.Add(inFlightRetry)
		}
		if ends.Before(retryAt) {
			retryAt = ends
		}
	}
	if total < maxCost {
		return time.Time{}
	}
	return retryAt
}
