package allowlist

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/dialfence/dialfence/internal/host"
)

// URLs is a set of URL prefixes, such as https://github.com/my-org. It limits
// requests to a part of a host, which a [List] cannot do. Make one with
// [ParseURLs]. It is immutable and safe to share between goroutines. The zero
// URLs is empty and matches nothing.
type URLs struct {
	set *urlSet // nil if there are no prefixes
}

type urlSet struct {
	added *batch[URLPrefix]

	once          sync.Once // fills in the fields below from added
	prefixes      map[URLPrefix]bool
	longestPath   int
	hasInnerStars bool // some host is like sts.*.amazonaws.com
}

// A URLPrefix is one entry of [URLs], in canonical form.
type URLPrefix struct {
	Scheme   string // in lower case
	Host     string // a lower-case ASCII name as Entry.Name gives it, or an address without brackets
	Wildcard bool   // it matches the names below Host, instead of Host itself
	Port     uint16 // never 0
	Path     string // decoded, and without a trailing slash; "" for the whole host
}

// String returns the prefix as [ParseURLs] reads it.
func (p URLPrefix) String() string {
	name := p.Host
	if p.Wildcard {
		name = "*." + name
	}
	port := strconv.Itoa(int(p.Port))
	authority := net.JoinHostPort(name, port)
	if p.Port == host.DefaultPort(p.Scheme) {
		authority = strings.TrimSuffix(authority, ":"+port)
	}
	path := (&url.URL{Path: p.Path}).EscapedPath()
	return p.Scheme + "://" + authority + strings.ReplaceAll(path, ",", "%2C") // a comma would end the prefix
}

var emptyURLSet urlSet

// index returns the set, which it builds on the first call.
func (l URLs) index() *urlSet {
	s := l.set
	if s == nil {
		return &emptyURLSet
	}
	s.once.Do(func() {
		s.prefixes = make(map[URLPrefix]bool, s.added.len())
		for _, p := range s.added.all() {
			s.prefixes[p] = true
			s.longestPath = max(s.longestPath, len(p.Path))
			s.hasInnerStars = s.hasInnerStars || strings.Contains(p.Host, "*")
		}
	})
	return s
}

// Len returns the number of distinct prefixes.
func (l URLs) Len() int { return len(l.index().prefixes) }

// Equal reports whether two sets have the same prefixes.
func (l URLs) Equal(other URLs) bool { return maps.Equal(l.index().prefixes, other.index().prefixes) }

// All yields the prefixes, sorted by their text.
func (l URLs) All() iter.Seq[URLPrefix] {
	byText := make(map[string]URLPrefix, l.Len())
	for p := range l.index().prefixes {
		byText[p.String()] = p
	}
	return func(yield func(URLPrefix) bool) {
		for _, text := range slices.Sorted(maps.Keys(byText)) {
			if !yield(byText[text]) {
				return
			}
		}
	}
}

// String returns the sorted prefixes, separated by commas. Parsing it gives an equal URLs.
func (l URLs) String() string { return strings.Join(l.texts(), ",") }

func (l URLs) texts() []string {
	texts := make([]string, 0, l.Len())
	for p := range l.All() {
		texts = append(texts, p.String())
	}
	return texts
}

// Match reports whether u is under one of the prefixes. The scheme, the host and
// the port must be those of the prefix, and the path must start with its whole
// segments, in the same case: /org matches /org and /org/x, but not /org-evil.
//
// Under a prefix that has a path, u does not match if a server could read its
// path as leaving the prefix: if it has a "." or ".." segment (also encoded once
// or twice, or followed by ";"), an encoded slash, or a backslash.
//
// An opaque or malformed URL never matches. Nor does one from whose user info,
// path or query some client could take another host, as in postgres://a/db?host=b.
func (l URLs) Match(u *url.URL) bool {
	return l.MatchRequest(u, "") && host.CheckParsedURL(u) == nil
}

// MatchRequest is [URLs.Match] for a request that net/http sends, with this URL and
// Host field. That client takes no host from the rest of a URL, so any query matches.
// A Host that is not empty must name the same host and port as the URL, since
// the server chooses the site by it.
func (l URLs) MatchRequest(u *url.URL, hostHeader string) bool {
	if u == nil || u.Opaque != "" {
		return false
	}
	scheme := strings.ToLower(u.Scheme)
	target, err := host.AnyURLTarget(&url.URL{Scheme: scheme, Host: u.Host}, 0)
	if err != nil {
		return false
	}
	claimed, err := host.AnyURLTarget(&url.URL{Scheme: scheme, Host: cmp.Or(hostHeader, u.Host)}, 0)
	if err != nil || claimed.Name != target.Name || claimed.Addr != target.Addr || claimed.Port != target.Port {
		return false
	}

	s := l.index()
	if target.Name == "" {
		return s.matchPath(URLPrefix{Scheme: scheme, Host: target.Addr.String(), Port: target.Port}, u)
	}
	for pattern := range host.Patterns(target.Name, s.hasInnerStars) {
		name, wildcard := strings.CutPrefix(pattern, "*.")
		if s.matchPath(URLPrefix{Scheme: scheme, Host: name, Wildcard: wildcard, Port: target.Port}, u) {
			return true
		}
	}
	return false
}

// matchPath reports whether a prefix with the scheme, host and port of origin covers the path of u.
func (s *urlSet) matchPath(origin URLPrefix, u *url.URL) bool {
	if s.prefixes[origin] {
		return true
	}
	for end := 1; end <= min(len(u.Path), s.longestPath); end++ {
		origin.Path = u.Path[:end]
		if (end == len(u.Path) || u.Path[end] == '/') && s.prefixes[origin] {
			return !host.HasUnsafePath(u)
		}
	}
	return false
}

var urlSyntax = syntax[URLPrefix]{parse: parseURLPrefix, hasFragments: true}

// ParseURLs reads a list of URL prefixes:
//
//	https://hooks.example.com/services/T1/
//	oci://*.example.com/team
//	https://sts.*.amazonaws.com
//	http://10.0.0.7:8080
//
// A prefix without a port has its scheme's default port, which is 443 for oci.
// User info, a query and a fragment are errors. Separators, limits and errors
// are those of [Parse], except that a comment's # must follow a separator.
func ParseURLs(text string) (URLs, error) {
	var l URLs
	err := l.UnmarshalText([]byte(text))
	return l, err
}

func parseURLPrefix(s string) (URLPrefix, error) {
	scheme, rest, isURL := strings.Cut(s, "://")
	switch {
	case len(s) > maxEntryText:
		return URLPrefix{}, errors.New("too long for a URL prefix; separate prefixes with commas")
	case !isURL:
		return URLPrefix{}, errors.New("a URL prefix starts with its scheme, as in https://example.com/path; in a path, write a comma as %2C")
	case strings.Contains(s, "?"):
		return URLPrefix{}, errors.New("a URL prefix cannot match on a query; remove the ? and what follows it")
	case strings.Contains(s, "#"):
		return URLPrefix{}, errors.New("a URL prefix has no fragment; remove the # and what follows it, or put a space before a comment")
	}
	rest, wildcard := strings.CutPrefix(rest, "*.")
	var withStar entry
	if end := strings.IndexAny(rest+"/", ":/"); !wildcard && strings.Contains(rest[:end], ".*.") {
		if withStar, _ = parseInnerStar(rest[:end]); withStar.name != "" {
			rest = strings.Replace(rest, "*", "x", 1)
		}
	}
	if strings.Contains(scheme+rest, "*") {
		return URLPrefix{}, errors.New("the only wildcard is one label of the host, as in https://*.example.com or https://sts.*.amazonaws.com; a prefix matches the paths below it without one")
	}
	u, target, err := host.ParseAnyURL(scheme+"://"+rest, host.URLOptions{})
	if err != nil {
		return URLPrefix{}, err
	}

	switch {
	case wildcard && target.Name == "":
		return URLPrefix{}, errors.New("a wildcard is for names, not addresses")
	case host.HasUnsafePath(u):
		return URLPrefix{}, errors.New(`a path with a "." or ".." segment, an encoded slash or a backslash never matches`)
	case strings.Contains(u.Path, "//"):
		return URLPrefix{}, errors.New("the path has an empty segment; remove the extra slash, or separate two URLs with a comma")
	case strings.ContainsAny(u.Path, ";%") || strings.ContainsFunc(u.Path, unicode.IsControl):
		return URLPrefix{}, errors.New("servers disagree on a path with an encoded ;, % or control character; end the prefix before that segment")
	}
	return URLPrefix{u.Scheme, cmp.Or(withStar.name, target.Host.String()), wildcard, target.Port, strings.TrimSuffix(u.Path, "/")}, nil
}

// Set adds the prefixes of text, so that a *URLs is a flag.Value whose repeats
// accumulate. Copies of l are not changed, and neither is l on an error.
func (l *URLs) Set(text string) error {
	prefixes, err := urlSyntax.parseFlag(text)
	if err != nil {
		return err
	}
	return l.add(prefixes)
}

func (l *URLs) add(prefixes []URLPrefix) error {
	var earlier *batch[URLPrefix]
	if l.set != nil {
		earlier = l.set.added
	}
	if earlier.len()+len(prefixes) > MaxEntries {
		return errTooMany
	}
	if len(prefixes) > 0 {
		l.set = &urlSet{added: earlier.with(prefixes)}
	}
	return nil
}

// Type names the flag's type in the usage text of pflag.
func (l *URLs) Type() string { return "urls" }

// MarshalText returns the same text as String.
func (l URLs) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText replaces l with the prefixes in text. An error leaves l as it was.
func (l *URLs) UnmarshalText(text []byte) error { return l.replace(urlSyntax.parseText(string(text))) }

// MarshalJSON returns an array with one string for each prefix.
func (l URLs) MarshalJSON() ([]byte, error) { return json.Marshal(l.texts()) }

// UnmarshalJSON replaces l with the prefixes in a string or in an array of
// strings. An error leaves l as it was, and so does null.
func (l *URLs) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return l.replace(urlSyntax.parseJSON(data))
}

// UnmarshalYAML is UnmarshalJSON for the YAML packages that do not go through JSON.
func (l *URLs) UnmarshalYAML(decode func(any) error) error {
	return l.replace(urlSyntax.parseDocument(decode))
}

func (l *URLs) replace(prefixes []URLPrefix, err error) error {
	if err != nil {
		return err
	}
	*l = URLs{}
	return l.add(prefixes)
}
