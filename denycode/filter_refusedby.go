package denycode

import (
	"iter"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
)

// requestDenied is RFC 9209's error type for a request that a proxy's policy
// kept from the next hop.
const requestDenied = "http_request_denied"

// RefusedBy reports whether resp is a refusal by a [Filter], by the output of
// [Rules.Nginx] or [Rules.HAProxy], or by any proxy that sends the Proxy-Status
// error "http_request_denied". The application then never saw the request, and
// neither a retry nor other credentials will help. For the application's own 403,
// and for a nil resp, refused is false.
//
// The name is whatever the proxy calls itself, cut to one printable line of 253 bytes.
// RefusedBy does not touch the body.
func RefusedBy(resp *http.Response) (name string, refused bool) {
	if resp == nil || !validCode(resp.StatusCode) {
		return "", false
	}
	for _, line := range resp.Header["Proxy-Status"] {
		for member := range splitUnquoted(line, ',') {
			if name, ok := parseProxyStatus(member); ok {
				return text.Safe(name, 253), true
			}
		}
	}
	return "", false
}

// parseProxyStatus reads one member of Proxy-Status: a proxy's name, then parameters.
func parseProxyStatus(member string) (name string, denied bool) {
	first := true
	for part := range splitUnquoted(member, ';') {
		if first {
			name, first = part, false
		} else if errorType, ok := strings.CutPrefix(part, "error="); ok {
			denied = unquote(errorType) == requestDenied // if the key is repeated, the last value counts
		}
	}
	return unquote(name), denied && name != ""
}

func unquote(s string) string {
	if strings.HasPrefix(s, `"`) {
		if unquoted, err := strconv.Unquote(s); err == nil {
			return unquoted
		}
	}
	return s
}

// splitUnquoted yields the trimmed parts of s between separators that are not
// inside a quoted string.
func splitUnquoted(s string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, quoted := 0, false
		for i := 0; i < len(s); i++ {
			switch {
			case quoted && s[i] == '\\':
				i++
			case s[i] == '"':
				quoted = !quoted
			case !quoted && s[i] == separator:
				if !yield(textproto.TrimString(s[start:i])) {
					return
				}
				start = i + 1
			}
		}
		yield(textproto.TrimString(s[start:]))
	}
}
