package netutil

import "github.com/dialfence/dialfence/internal/text"

// SafeText makes text from a remote server safe for a log line or an Event: at
// most limit bytes of valid UTF-8 on one line. White space becomes a plain
// space, and each invalid, control or invisible character becomes U+FFFD. Text
// that was cut ends in "...".
//
// The result still says what the server said, so do not show it to tenants.
func SafeText(s string, limit int) string { return text.Safe(s, limit) }
