package host

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// This file says which URLs every client reads alike. Clients have their own
// parsers, and many take a host from outside the authority: git decodes the whole
// URL first, lib/pq reads host= in the query, and nats.go splits at commas. So the
// grammar lists what is safe, and everything else is refused. test/clients checks it
// against those parsers.
//
// The patterns are for a URL in lower case, and admission runs the same ones in CEL.
const (
	// The host and the port, which ParseTarget checks.
	authorityPart = `[^/?#@]*`

	// No comma, semicolon, backslash or second @, where some parser would end it.
	userInfoPart = `([\w.~!$&()*+=:%-]*@)?`

	nonASCIIChar = `[^\x00-\xa0\pZ]`

	// A registry's name has a dot or a port. Without one, oci://a/b is on Docker Hub.
	webPattern = `^((https?|wss?)://` + userInfoPart + `|oci://` + userInfoPart + authorityPart + `[.:])` + authorityPart + `([/?#](` +
		`[^\pZ\p{Cc}\\@']` + // a visible character
		`|[\w(+,]'+` + // a quote, but not after "=", where it would start a value of a key=value string
		`|='\w*'[,}&]` + // such a value, where no key can follow it
		`|@[\w.~:+%-]*([/?#&=,]|$)` + // an @ before a plain word, which @tcp(host) is not
		`|\{[^\p{Cc}{}=@]*\}` + // a placeholder, which may have spaces
		`)*)?`

	// git decodes a URL before it looks for the host, so no escape may stand for a delimiter.
	// After a password, it takes a port for a part of the host.
	gitPattern = `^[a-z+]+://((\w([\w.~+-]|%40)*@)?` + authorityPart + `|\w[\w.~+:-]*@[\w.-]+)` +
		`(/([\w.~+:@/?#&=-]|\w'|%20|%[89a-f]\w|` + nonASCIIChar + `)*)?`

	// For databases and brokers, whose queries hold settings, and for unknown schemes.
	servicePattern = `^[a-z][a-z\d+.-]*://` + userInfoPart + authorityPart + `(/([\w.~+:%/-]|` + nonASCIIChar + `)*)?` +
		`([?&]((` + safeParameters + `)(=[\w.~+:%/-]*)?)?)*(#\w*)?`

	// safeParameters are the usual settings that name no host, port, socket or proxy.
	safeParameters = `(ssl|tls|pool_|max|min_?(pool|idle)|target_session|channel_|retry|trust|compress|keepalive|read(pref|concern))\w*` +
		`|[a-z]|\w*timeout(ms)?|(app|application|client|connection|db|user)_?(name|id)?|password|database|(current)?schema|search_path|options` +
		`|charset|collation|parsetime|loc|timezone|replicaset|auth_?(source|mechanism)|directconnection|heartbeat|protocol|pgbouncer` +
		`|usessl|gssencmode|encrypt|secure|(skip_)?verify|(cacert|cert|key)file`
)

// NoListPattern matches a value in which a client that splits at commas finds no
// second host. Only http and https URLs have commas, each before a word or a number:
// a=1,2.5 and f(a,g(b)) are ordinary there, and name no domain, port or user info.
const NoListPattern = `^([^,]*|https?://[^,/?#]*[/?#][^,]*(,([\w%~+*"!()-]+(\.\d+)?([&=/?#(][^,@]*)?)?)*)$`

// LocalSchemePattern matches the schemes whose authority is not a machine to dial.
const LocalSchemePattern = `(^|\+)(file|unix[a-z-]*|npipe|fd|dns|passthrough|xds|sqlite3?)($|\+)`

var (
	noList      = LazyRegexp(NoListPattern)
	localScheme = LazyRegexp(LocalSchemePattern)
)

// A URLGrammar is the syntax of the URLs of some schemes.
type URLGrammar struct {
	Schemes []string // nil for all other schemes
	Pattern string   // for the whole URL, in lower case

	prefix func() *regexp.Regexp // finds how much of a URL fits
	advice string
}

// URLGrammars has one grammar for each family of clients. The last is for all other schemes.
var URLGrammars = []*URLGrammar{
	newURLGrammar(webPattern, "percent-encode it", "http", "https", "oci", "ws", "wss"),
	newURLGrammar(gitPattern, "a Git path has only letters, digits, %20 and .~+:@-_", "git", "git+ssh", "ssh", "ssh+git"),
	newURLGrammar(servicePattern, "percent-encode it"),
}

func newURLGrammar(pattern, advice string, schemes ...string) *URLGrammar {
	return &URLGrammar{Schemes: schemes, Pattern: pattern + "$", advice: advice, prefix: sync.OnceValue(func() *regexp.Regexp {
		re := regexp.MustCompile(pattern)
		re.Longest()
		return re
	})}
}

// GrammarOf returns the grammar of a lower-case scheme.
func GrammarOf(scheme string) *URLGrammar {
	i := slices.IndexFunc(URLGrammars, func(g *URLGrammar) bool { return g.Schemes == nil || slices.Contains(g.Schemes, scheme) })
	return URLGrammars[i]
}

var (
	errComma       = errors.New("must be one URL, but a client may read another host after the comma; within a URL, write a comma as %2C")
	errUserInfoMix = errors.New("the user info has a character on which clients disagree; percent-encode it, or with git and ssh leave it out")
	errParameter   = errors.New("the query has a parameter that may name another host, port or proxy; keep only common settings, such as sslmode and timeouts")

	// ErrRegistry reports a registry that clients take for an account on Docker Hub.
	ErrRegistry = errors.New("a registry client reads a name without a dot or a port as an account on Docker Hub; write the registry in full, as in docker.io/org/app")

	// ErrLocalScheme reports a scheme that matches [LocalSchemePattern].
	ErrLocalScheme = errors.New("must have a scheme in which the host is the machine that is dialed")
)

// CheckURL reports why some client might not connect to the host and port in a
// URL's authority. It does not check that host and port.
func CheckURL(url string) error {
	url = LowerASCII(url)
	scheme, _, _ := strings.Cut(url, "://")
	g := GrammarOf(scheme)
	fits := len(g.prefix().FindString(url))
	switch {
	case !noList().MatchString(url):
		return errComma
	case fits < len(url) || url == "":
		return g.explain(url, scheme, fits)
	}
	return nil
}

// CheckParsedURL is [CheckURL] for a URL that net/url has read. A client may get
// u.String() or the original text, so both must pass, as far as u remembers the second.
func CheckParsedURL(u *url.URL) error {
	written := u.Scheme + "://"
	if u.User != nil {
		written += strings.ReplaceAll(u.User.String(), "%27", "'") + "@"
	}
	path := cmp.Or(u.RawPath, u.EscapedPath())
	if !strings.Contains(path, "=") { // only then is a space no separator of key=value pairs
		path = strings.ReplaceAll(path, " ", "%20")
	}
	written += u.Host + path
	if u.RawQuery != "" {
		written += "?" + u.RawQuery
	}
	if u.Fragment != "" {
		written += "#" + cmp.Or(u.RawFragment, u.EscapedFragment())
	}
	if text := u.String(); text != written {
		return cmp.Or(CheckURL(text), CheckURL(written))
	}
	return CheckURL(written)
}

// explain says why only the first bytes of url fit.
func (g *URLGrammar) explain(url, scheme string, fits int) error {
	authority, isURL := authorityOf(url)
	_, query, inQuery := strings.Cut(url[:fits], "?")
	lastParameter := query[strings.LastIndexByte(query, '&')+1:]
	switch {
	case scheme == "oci" && fits == 0 && !strings.ContainsAny(authority[strings.LastIndexByte(authority, '@')+1:], ".:"):
		return ErrRegistry
	case isURL && fits < len(scheme+"://"+authority) && strings.Contains(authority, "@"):
		return errUserInfoMix
	case fits == 0:
		return errNoScheme
	case g.Schemes == nil && inQuery && !strings.Contains(lastParameter, "="):
		return errParameter
	}
	r, _ := utf8.DecodeRuneInString(url[fits:])
	return fmt.Errorf("the URL has %q at a place where clients disagree on its meaning; %s", r, g.advice)
}

// IsLocalScheme reports whether a lower-case scheme matches [LocalSchemePattern].
func IsLocalScheme(scheme string) bool { return localScheme().MatchString(scheme) }

// LowerASCII is CEL's lowerAscii. strings.ToLower would also turn the Kelvin sign into k.
func LowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

// LazyRegexp compiles a pattern at its first use, so that importing a package costs nothing.
func LazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
