package denycode

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/dialfence/dialfence/internal/text"
)

// lastForwardedHop reads the "for" address of the rightmost element in a line of the
// Forwarded header (RFC 7239). It also returns the index of the comma before that
// element, or -1.
//
// It reads from the right, because the left of the line is the client's. In
//
//	for=10.0.0.1;x=", for=203.0.113.9
//
// a parser that starts from the left would take what the proxy added for quoted text.
func lastForwardedHop(line string) (hop netip.Addr, comma int, err error) {
	comma = lastUnquoted(line, ',')
	element := line[comma+1:]
	node, ok := forParameter(element)
	if !ok {
		return netip.Addr{}, comma, fmt.Errorf(`%s is not a Forwarded element with one "for" parameter`, text.Quote(element))
	}
	if addr, port, obfuscated := strings.Cut(node, ":_"); obfuscated && isObfuscatedPort(port) {
		node = addr
	}
	hop, err = parseHop(node)
	return hop, comma, err
}

// lastUnquoted returns the index of the last separator that is outside a quoted string, or -1.
func lastUnquoted(s string, separator byte) int {
	quoted := false
	for i := len(s) - 1; i >= 0; i-- {
		switch {
		case !quoted && s[i] == separator:
			return i
		case !quoted && s[i] == '"':
			quoted = true
		case s[i] == '"' && (i == 0 || s[i-1] != '\\'):
			quoted = false // an opening quote follows "=", and a quote inside the string follows "\"
		}
	}
	return -1
}

// forParameter returns the value of "for" in an element such as
// `for="[2001:db8::1]:443";proto=https`. The whole element must be well-formed.
func forParameter(element string) (node string, ok bool) {
	count := 0
	for pair := range splitUnquoted(element, ';') {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		value, ok = parameterValue(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return "", false
		}
		if strings.EqualFold(name, "for") {
			node = value
			count++
		}
	}
	return node, count == 1
}

// parameterValue removes the quotes around a value. It leaves backslash escapes in
// place, since no address needs one. An unquoted value may hold ":" and brackets,
// which RFC 7239 forbids but proxies send.
func parameterValue(s string) (value string, ok bool) {
	inside, quoted := strings.CutPrefix(s, `"`)
	if !quoted {
		return s, s != "" && !strings.ContainsAny(s, "\"\\, \t")
	}
	for i := 0; i < len(inside); i++ {
		switch inside[i] {
		case '\\':
			i++
		case '"':
			return inside[:i], i == len(inside)-1
		}
	}
	return "", false
}

// isObfuscatedPort reports whether s, after a "_", is a name that hides a port number.
func isObfuscatedPort(s string) bool {
	return s != "" && strings.Trim(s, alphanumerics+"._-") == ""
}
