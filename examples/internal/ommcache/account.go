package ommcache

import (
	"maps"
	"slices"
	"time"
)

const (
	// maxNamespaceURLs is how many URLs a namespace may have in use, including the targets of redirects.
	maxNamespaceURLs = 200

	// After a connection failure, the wait doubles from minBackoff to maxBackoff.
	minBackoff = 15 * time.Second
	maxBackoff = 30 * time.Minute
	// refusalRetry is the wait after the policy refused a name's addresses.
	refusalRetry = 5 * time.Minute
)

// An account is what belongs to one namespace, and is not shared with others.
type account struct {
	URLs     map[string]*urlUse `json:"urls"`     // by source.key
	Requests []*request         `json:"requests"` // those that count towards a limit
}

// A urlUse is a namespace's use of one URL, with its last fetch that got no HTTP answer.
type urlUse struct {
	Problem Problem       `json:"problem,omitempty"`
	RetryAt time.Time     `json:"retryAt,omitzero"`
	Backoff time.Duration `json:"backoff,omitempty"`

	lastUsed time.Time
}

func accountKey(namespace string) string { return accountPrefix + namespace }

func (c *Cache) account(namespace string) *account {
	key := accountKey(namespace)
	if c.accounts[key] == nil {
		c.accounts[key] = &account{URLs: map[string]*urlUse{}}
	}
	return c.accounts[key]
}

// use marks a URL as in use. It returns nil if the namespace has too many others.
func (a *account) use(key string) *urlUse {
	if a.URLs[key] == nil {
		if len(a.URLs) >= maxNamespaceURLs {
			return nil
		}
		a.URLs[key] = &urlUse{}
	}
	a.URLs[key].lastUsed = time.Now()
	return a.URLs[key]
}

func (u *urlUse) nextBackoff() time.Duration { return min(max(2*u.Backoff, minBackoff), maxBackoff) }

// forgetRefusals is for when the policy may have changed.
func (a *account) forgetRefusals() {
	for _, u := range a.URLs {
		if u.Problem == NotAllowed {
			u.RetryAt = time.Time{}
		}
	}
}

func (a *account) expire() {
	maps.DeleteFunc(a.URLs, func(_ string, u *urlUse) bool { return time.Since(u.lastUsed) > holdTime })
	a.Requests = slices.DeleteFunc(a.Requests, func(r *request) bool { return time.Since(r.At) >= longestWindow })
}
