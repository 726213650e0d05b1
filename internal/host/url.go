package host

import (
	"errors"
	"net/url"
	"strings"
)

var (
	errURL = errors.New("the URL cannot be parsed; write scheme://host[:port]/path, with spaces and other special characters escaped")

	// ErrScheme reports a URL of a scheme that ParseURL does not read.
	ErrScheme = errors.New("the URL's scheme must be http, https, ws or wss")

	errURLHost = errors.New("the URL has no host; write scheme://host[:port]/path")
)

// ParseURL reads an http, https, ws or wss URL without user info. It returns
// the URL and the target that it names, with the scheme's default port.
func ParseURL(s string) (*url.URL, Target, error) {
	u, err := url.Parse(s)
	if err != nil {
		return nil, Target{}, explainURL(s)
	}
	if u.User != nil {
		return nil, Target{}, errUserInfo
	}
	t, err := URLTarget(u)
	if err != nil {
		return nil, Target{}, err
	}
	return u, t, nil
}

// URLTarget returns the target of an http, https, ws or wss URL. It ignores user info.
func URLTarget(u *url.URL) (Target, error) {
	switch u.Scheme {
	case "http", "https", "ws", "wss":
		return AnyURLTarget(u, 0)
	}
	return Target{}, ErrScheme
}

// explainURL says what is wrong with a URL that net/url refused. The error of
// net/url cannot be used, because it quotes the URL with its password and query.
func explainURL(s string) error {
	authority, ok := authorityOf(s)
	if !ok {
		return errURL
	}
	if strings.Contains(authority, "@") {
		return errUserInfo
	}
	if _, err := parseAuthority(authority, 80); err != nil {
		return err
	}
	return errURL
}

// authorityOf returns the text between a URL's "://" and its path, query or fragment.
func authorityOf(s string) (authority string, ok bool) {
	_, authority, ok = strings.Cut(s, "://")
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	return authority, ok
}
