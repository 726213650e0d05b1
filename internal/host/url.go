package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
		return nil, Target{}, ErrUserInfo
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
		return ErrUserInfo
	}
	if _, err := ParseAuthority(authority, 80); err != nil {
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

var (
	errNoScheme     = errors.New("the URL has no scheme; write scheme://host[:port]/path")
	errSCP          = errors.New("user@host:path is not a URL; write ssh://user@host/path")
	errTwoAts       = errors.New("the URL has more than one @ before its path; write an @ in the user info as %40")
	errSeveralHosts = errors.New("the URL names several hosts; write one URL for each")
)

// URLOptions configure [ParseAnyURL].
type URLOptions struct {
	AllowUserInfo bool
	DefaultPorts  map[string]uint16 // consulted before DefaultPort
}

// ParseAnyURL reads a URL of any scheme. It returns the URL and the target that
// it names, with the scheme's default port if the URL has no port. For a URL
// that goes on to a client, call [CheckURL] too.
func ParseAnyURL(s string, opts URLOptions) (*url.URL, Target, error) {
	authority, _ := authorityOf(s)
	at := strings.LastIndexByte(authority, '@')
	hostPort := authority[at+1:]
	switch {
	case at >= 0 && !opts.AllowUserInfo:
		return nil, Target{}, ErrUserInfo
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
	t, err := ParseAuthority(u.Host, cmp.Or(defaultPort, DefaultPort(u.Scheme)))
	if errors.Is(err, ErrNoPort) {
		return Target{}, ErrNoDefaultPort
	}
	return t, err
}

// defaultPorts has the port that clients use for a URL that names none. A scheme
// is left out if its clients disagree (grpc, tls), or if its host is not the
// machine that they connect to (s3, mongodb+srv).
var defaultPorts = map[string]uint16{
	"amqp":       5672,
	"amqps":      5671,
	"ftp":        21,
	"git":        9418,
	"git+ssh":    22,
	"http":       80,
	"https":      443,
	"kafka":      9092,
	"ldap":       389,
	"ldaps":      636,
	"mongodb":    27017,
	"mqtt":       1883,
	"mqtts":      8883,
	"mysql":      3306,
	"nats":       4222,
	"oci":        443,
	"postgres":   5432,
	"postgresql": 5432,
	"redis":      6379,
	"rediss":     6379,
	"sftp":       22,
	"smtp":       25,
	"smtps":      465,
	"socks5":     1080,
	"socks5h":    1080,
	"ssh":        22,
	"ws":         80,
	"wss":        443,
}

// DefaultPort returns the default port of a lower-case URL scheme, or 0 if none is known.
func DefaultPort(scheme string) uint16 { return defaultPorts[scheme] }

// DefaultPorts returns a copy of the table behind [DefaultPort].
func DefaultPorts() map[string]uint16 { return maps.Clone(defaultPorts) }

// UnsafePathPattern is a regular expression for a URL's path, as it is written.
// It finds what a server could read as a step out of the directory that the path
// starts in: a backslash, an encoded slash, or a "." or ".." segment. Each may be
// percent-encoded once or twice, since a proxy and the server may both decode.
//
// A dot segment also ends at a character where some servers cut it off:
// ";" (Tomcat), a space or NUL, and "?" or "#" once they have been decoded.
var UnsafePathPattern = `(?i)\\|` + encoded(`/\`) + `|/(\.|` + encoded(".") + `){1,2}($|[/; ]|` + encoded("; ?#\x00") + `)`

var unsafePath = LazyRegexp(UnsafePathPattern)

// encoded returns a case-insensitive pattern for any of these ASCII characters,
// percent-encoded once or twice. For "." that is %2e, %252e, %25%32%65 and so on.
func encoded(chars string) string {
	var patterns []string
	for _, c := range []byte(chars) {
		hex := fmt.Sprintf("%02x", c)
		patterns = append(patterns, "%"+hex, "%25"+hexDigit(hex[0])+hexDigit(hex[1]))
	}
	return strings.Join(patterns, "|")
}

// hexDigit returns a pattern for a lower-case hex digit, plain or percent-encoded in either case.
func hexDigit(c byte) string {
	if isDigit(c) {
		return fmt.Sprintf("(%c|%%%x)", c, c)
	}
	return fmt.Sprintf("(%c|%%[46]%x)", c, c&0xf)
}

// HasUnsafePath reports whether the path of u matches [UnsafePathPattern], as it
// was written or as net/http would send it.
func HasUnsafePath(u *url.URL) bool {
	return unsafePath().MatchString(u.EscapedPath()) || unsafePath().MatchString(u.RawPath)
}
