// Package httpbase copies an http.Transport so that the copy shares no connection with it.
package httpbase

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// The timeouts of http.DefaultTransport.
const (
	IdleConnTimeout     = 90 * time.Second
	TLSHandshakeTimeout = 10 * time.Second
)

// Proxy returns a function for http.Transport.Proxy that follows config.
func Proxy(config *httpproxy.Config) func(*http.Request) (*url.URL, error) {
	forURL := config.ProxyFunc()
	return func(req *http.Request) (*url.URL, error) { return forURL(req.URL) }
}

// Clone returns a copy of base with a pool of its own. For nil, it has
// the settings that http.DefaultTransport starts with.
func Clone(base *http.Transport) *http.Transport {
	if base == nil {
		base = &http.Transport{
			Proxy:                 Proxy(httpproxy.FromEnvironment()),
			DialContext:           (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
			ForceAttemptHTTP2:     true,
			MaxIdleConns:          100,
			IdleConnTimeout:       IdleConnTimeout,
			TLSHandshakeTimeout:   TLSHandshakeTimeout,
			ExpectContinueTimeout: time.Second,
		}
	}
	t := base.Clone()
	// A copied "h2" hook would put our connections into the pool of base, and of
	// every other copy. Have net/http set up HTTP/2 anew instead.
	t.ForceAttemptHTTP2 = base.TLSNextProto["h2"] != nil || base.ForceAttemptHTTP2 && base.TLSNextProto == nil
	if t.ForceAttemptHTTP2 || t.Protocols != nil {
		t.TLSNextProto = nil
	} else if c := t.TLSClientConfig; c != nil { // base may have had HTTP/2 until the program turned it off
		c.NextProtos = slices.DeleteFunc(slices.Clone(c.NextProtos), func(name string) bool { return name == "h2" })
	}
	clear(t.TLSNextProto) // an empty map keeps HTTP/2 off
	return t
}
