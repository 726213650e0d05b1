package denycode

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
)

const (
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// unreserved are the characters that mean nothing special in a URL (RFC 3986).
	unreserved = alphanumerics + "-._~"

	maxExemptPath = 255
)

// exemptPaths are the validated [FilterOptions.ExemptPaths].
//
// Servers disagree on what "..", "%2f", ";", "\" and "//" mean in a path, so a path is
// never decoded or cleaned here. It is exempt only if it has none of them.
type exemptPaths []string

func newExemptPaths(paths []string) (exemptPaths, error) {
	var errs []error
	for _, path := range paths {
		if err := validateExemptPath(path); err != nil {
			errs = append(errs, fmt.Errorf("exempt path %s: %w", text.Quote(path), err))
		}
	}
	return slices.Clone(paths), errors.Join(errs...)
}

func validateExemptPath(path string) error {
	switch {
	case path == "/":
		return errors.New("it would exempt the whole site; name a path such as /healthz")
	case !strings.HasPrefix(path, "/"):
		return errors.New(`start it with "/"`)
	case len(path) > maxExemptPath:
		return fmt.Errorf("it is longer than %d bytes", maxExemptPath)
	case strings.Contains(path, "*"):
		return errors.New(`there are no wildcards; end it with "/" to exempt the paths below it`)
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(path[1:], "/"), "/") {
		if strings.Trim(segment, ".") == "" || strings.Trim(segment, unreserved) != "" {
			return errors.New(`use only letters, digits and "-._~" between single slashes, and no "." or ".." segment`)
		}
	}
	return nil
}

// matchURL reports whether the path of a parsed request is exempt.
func (e exemptPaths) matchURL(u *url.URL) bool {
	// RawPath is set if the client percent-encoded a character that needs no encoding, or a slash.
	return len(e) > 0 && u != nil && u.RawPath == "" && e.match(u.Path)
}

// match reports whether a path, as the client sent it, is exempt.
func (e exemptPaths) match(path string) bool {
	return slices.ContainsFunc(e, func(exempt string) bool {
		below, ok := strings.CutPrefix(path, exempt)
		return ok && (below == "" || strings.HasSuffix(exempt, "/") && isPlainPath(below))
	})
}

// isPlainPath reports whether each segment of a relative path consists of unreserved
// characters and does not start with a dot.
func isPlainPath(path string) bool {
	for segment := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		if segment == "" || segment[0] == '.' || strings.Trim(segment, unreserved) != "" {
			return false
		}
	}
	return true
}

// patterns returns, for a proxy's configuration, an unanchored regular expression for
// each path. Together they accept what match does.
func (e exemptPaths) patterns() []string {
	const segment = `[A-Za-z0-9_~-][A-Za-z0-9._~-]*`
	patterns := make([]string, len(e))
	for i, path := range e {
		patterns[i] = regexp.QuoteMeta(path)
		if strings.HasSuffix(path, "/") {
			patterns[i] += "(" + segment + "(/" + segment + ")*/?)?"
		}
	}
	return patterns
}
