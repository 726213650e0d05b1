package ommcache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/dialfence/dialfence/netutil"
)

// maxURLLength limits the target of a redirect, which is saved.
const maxURLLength = 4096

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// A source is a URL to fetch.
type source struct {
	url    *url.URL
	target netutil.Target
	// key is the same for all spellings of the URL, and is its name in the Store.
	// It is a digest because a query may hold a secret.
	key string
}

func parseSource(text string) (source, error) {
	target, err := netutil.ParseURLTarget(text, nil)
	if err != nil {
		return source{}, err
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || len(text) > maxURLLength {
		return source{}, errors.New("not an http or https URL of a usual length")
	}
	// The request uses one spelling too. Otherwise a server's error for one tenant's
	// spelling of the host would be the answer for every other tenant.
	u.Host = strings.TrimSuffix(target.String(), defaultPorts[u.Scheme])
	canonical := u.Scheme + "://" + target.String() + u.RequestURI()
	return source{url: u, target: target, key: fmt.Sprintf("%s%.16x", entryPrefix, sha256.Sum256([]byte(canonical)))}, nil
}

// redirect returns the absolute URL that a Location header leads to.
func (s source) redirect(location string) (string, error) {
	next, err := s.url.Parse(location)
	if err != nil || location == "" {
		return "", errors.New("the Location of the redirect is missing or malformed")
	}
	if s.url.Scheme == "https" && next.Scheme != "https" {
		return "", errors.New("the redirect leads from https to http")
	}
	if _, err := parseSource(next.String()); err != nil {
		return "", fmt.Errorf("the Location of the redirect: %w", err)
	}
	return next.String(), nil
}

// access says what a namespace may get from a server.
type access int

const (
	denied   access = iota
	dataOnly        // neither listed nor public: its elements, but no error and no redirect
	public
	listed
)

func (granted access) shows(a *answer) bool {
	return granted > dataOnly || granted == dataOnly && len(a.Catalog) > 0
}

// accessAt returns what the policy in force gives a scope of the source at addrs.
func (s source) accessAt(dialer *netutil.Dialer, addrs []netip.Addr) access {
	if len(addrs) == 0 {
		return denied
	}
	result := listed
	for _, addr := range addrs {
		switch d := dialer.Decide(s.target.Name, netip.AddrPortFrom(addr, s.target.Port)); {
		case !d.Allowed:
			return denied
		case d.Listed:
		case d.Class == netutil.Public:
			result = min(result, public)
		default:
			result = dataOnly
		}
	}
	return result
}
