package allowlist

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/internal/host"
)

var urlSyntax = syntax[URLPrefix]{parse: parseURLPrefix, hasFragments: true}

// ParseURLs reads a list of URL prefixes:
//
//	https://hooks.example.com/services/T1/
//	oci://*.example.com/team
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
	if strings.Contains(scheme+rest, "*") {
		return URLPrefix{}, errors.New("the only wildcard is the first label of the host, as in https://*.example.com; a prefix matches the paths below it without one")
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
	return URLPrefix{u.Scheme, target.Host.String(), wildcard, target.Port, strings.TrimSuffix(u.Path, "/")}, nil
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
