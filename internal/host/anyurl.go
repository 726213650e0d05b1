package host

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
)

var (
	errNoScheme      = errors.New("the URL has no scheme; write scheme://host[:port]/path")
	errSCP           = errors.New("user@host:path is not a URL; write ssh://user@host/path")
	errTwoAts        = errors.New("the URL has more than one @ before its path; write an @ in the user info as %40")
	errSeveralHosts  = errors.New("the URL names several hosts; write one URL for each")
	errNoDefaultPort = errors.New("the URL's scheme has no default port; write scheme://host:port")
)

// URLOptions configure [ParseAnyURL].
type URLOptions struct {
	AllowUserInfo bool
	DefaultPorts  map[string]uint16 // consulted before DefaultPort
}

// ParseAnyURL reads a URL of any scheme. It returns the URL and the target that
// it names, with the scheme's default port if the URL has no port.
func ParseAnyURL(s string, opts URLOptions) (*url.URL, Target, error) {
	authority, _ := authorityOf(s)
	at := strings.LastIndexByte(authority, '@')
	hostPort := authority[at+1:]
	switch {
	case at >= 0 && !opts.AllowUserInfo:
		return nil, Target{}, errUserInfo
	case strings.Count(authority, "@") > 1: // URL parsers disagree on which @ ends the user info
		return nil, Target{}, errTwoAts
	case strings.Contains(hostPort, ","):
		return nil, Target{}, errSeveralHosts
	}

	u, err := url.Parse(s)
	switch {
	case err != nil && authority == "" && strings.Contains(s, "@"):
		return nil, Target{}, errSCP
	case err != nil && hostPort == "":
		return nil, Target{}, errURL
	case err != nil:
		return nil, Target{}, explainURL("scheme://" + hostPort)
	case u.Scheme == "":
		return nil, Target{}, errNoScheme
	}
	t, err := AnyURLTarget(u, opts.DefaultPorts[u.Scheme])
	if err != nil {
		return nil, Target{}, err
	}
	return u, t, nil
}

// AnyURLTarget returns the target of a URL of any scheme, and ignores user info.
// A URL without a port has defaultPort or, if that is 0, the port of its scheme.
func AnyURLTarget(u *url.URL, defaultPort uint16) (Target, error) {
	if u.Host == "" {
		return Target{}, errURLHost
	}
	t, err := parseAuthority(u.Host, cmp.Or(defaultPort, DefaultPort(u.Scheme)))
	if errors.Is(err, errNoPort) {
		return Target{}, errNoDefaultPort
	}
	return t, err
}
