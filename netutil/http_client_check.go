package netutil

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/dialfence/dialfence/internal/host"
)

var (
	errScheme       = errors.New("the URL's scheme must be http or https")
	errNotHTTPS     = errors.New("the client has HTTPSOnly, and the URL's scheme is http")
	errURLNotListed = errors.New("the URL is not under any of the client's URL prefixes, or the request's Host is not the URL's")
)

// checkRequest refuses a request that must not be sent, whatever the Policy says.
func (c *clientTransport) checkRequest(req *http.Request) error {
	if err := c.dialer.validate(); err != nil {
		return err
	}
	target, err := requestTarget(req)
	if err != nil {
		return err
	}
	var cause error
	switch {
	case c.httpsOnly && req.URL.Scheme != "https":
		cause = errNotHTTPS
	case c.urls != nil && !c.urls.MatchRequest(req.URL, req.Host):
		cause = errURLNotListed
	}
	downgrade := checkDowngrade(req)
	if cause == nil {
		return downgrade
	}
	if downgrade != nil {
		cause = fmt.Errorf("%w: %w", cause, downgrade)
	}

	s := c.dialer.currentPolicy()
	refusal := restricted(s.precheck(target))
	c.dialer.observe(req.Context(), refusal, func(*ScopedPolicy) Decision { return refusal })
	return s.refusal(refusal, target.Rooted, cause)
}

// requestTarget returns the host and port that req is for.
func requestTarget(req *http.Request) (target host.Target, err error) {
	err = errScheme
	if req.URL != nil && (req.URL.Scheme == "http" || req.URL.Scheme == "https") {
		target, err = host.URLTarget(req.URL)
	}
	switch {
	case err == nil:
		return target, nil
	case req.Response != nil:
		return target, fmt.Errorf("%w: %w", ErrRedirect, invalidTarget(err))
	}
	return target, invalidTarget(err)
}
