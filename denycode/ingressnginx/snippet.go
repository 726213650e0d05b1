package ingressnginx

import (
	"regexp"
	"strings"
)

var (
	// As in nginx, a quote or a comment starts only at the start of a word.
	quotedOrComment = regexp.MustCompile(`(?s)(^|[\s;])(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#[^\n]*)`)

	// harmlessDirective matches the directives that only set response headers or tune the connection.
	harmlessDirective = regexp.MustCompile(`^(?:add_header|more_set_headers|more_clear_headers|proxy_hide_header|expires|charset|` +
		`access_log|gzip\w*|\w+_timeout|proxy_buffer\w*|client_max_body_size)\s`)
)

// mayControlAccess reports whether a snippet of nginx configuration could change who
// gets in. It is true unless every directive is known to be harmless.
func mayControlAccess(snippet string) bool {
	for directive := range strings.SplitSeq(quotedOrComment.ReplaceAllString(snippet, "$1"), ";") {
		if strings.TrimSpace(directive) != "" && !harmlessDirective.MatchString(strings.TrimLeft(directive, " \t\r\n")) {
			return true
		}
	}
	return false
}
