package host

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// UnsafePathPattern is a regular expression for a URL's path, as it is written.
// It finds what a server could read as a step out of the directory that the path
// starts in: a backslash, an encoded slash, or a "." or ".." segment. Each may be
// percent-encoded once or twice, since a proxy and the server may both decode.
//
// A dot segment also ends at a character where some servers cut it off:
// ";" (Tomcat), a space or NUL, and "?" or "#" once they have been decoded.
var UnsafePathPattern = `(?i)\\|` + encoded(`/\`) + `|/(\.|` + encoded(".") + `){1,2}($|[/; ]|` + encoded("; ?#\x00") + `)`

var unsafePath = regexp.MustCompile(UnsafePathPattern)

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
	return unsafePath.MatchString(u.EscapedPath()) || unsafePath.MatchString(u.RawPath)
}
