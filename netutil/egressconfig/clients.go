package egressconfig

import (
	"net/http"
	"sync"
	"time"
)

// A clientCache keeps one HTTP client for each scope that is in use. Namespaces
// come and go, so it drops the clients that nobody asks for.
type clientCache struct {
	mu      sync.Mutex
	byScope map[string]*cachedClient
}

type cachedClient struct {
	client *http.Client
	expiry *time.Timer
}

// get returns the scope's client, which it keeps for another ttl.
func (c *clientCache) get(scope string, ttl time.Duration, newClient func() *http.Client) *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.byScope[scope]; cached != nil && cached.expiry.Stop() {
		cached.expiry.Reset(ttl)
		return cached.client
	}
	if c.byScope == nil {
		c.byScope = make(map[string]*cachedClient)
	}
	cached := &cachedClient{client: newClient()}
	cached.expiry = time.AfterFunc(ttl, func() { c.expire(scope, cached) })
	c.byScope[scope] = cached
	return cached.client
}

func (c *clientCache) expire(scope string, cached *cachedClient) {
	c.mu.Lock()
	if c.byScope[scope] == cached { // get may have replaced it since the timer fired
		delete(c.byScope, scope)
	}
	c.mu.Unlock()
	cached.client.CloseIdleConnections()
}

func (c *clientCache) clear() {
	c.mu.Lock()
	dropped := c.byScope
	c.byScope = nil
	c.mu.Unlock()
	for _, cached := range dropped {
		cached.expiry.Stop()
		cached.client.CloseIdleConnections()
	}
}
