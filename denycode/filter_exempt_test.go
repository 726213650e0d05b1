package denycode_test

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

const acme = "/.well-known/acme-challenge/"

var exemptTargets = map[string]bool{
	"/healthz":                true,
	"/healthz?verbose=/../x":  true,
	acme:                      true,
	acme + "LoqXcYV8q5ONbJ-_": true,
	acme + "a/b.txt":          true,

	"/":                           false,
	"/healthz/":                   false,
	"/healthz/x":                  false,
	"/healthzx":                   false,
	"/HEALTHZ":                    false,
	"//healthz":                   false,
	"/health%7a":                  false,
	"/healthz;x":                  false,
	"/healthz#x":                  false,
	"/healthz%3fx":                false,
	"/healthz%00":                 false,
	"/healthz/../admin":           false,
	"/admin/../healthz":           false,
	"/admin?/healthz":             false,
	"/.well-known/acme-challenge": false,
	acme + "..":                   false,
	acme + "../../admin":          false,
	acme + "x/../../../admin":     false,
	acme + "%2e%2e/%2E%2E/admin":  false,
	acme + "%252e%252e/admin":     false,
	acme + "..%2f..%2fadmin":      false,
	acme + "..;/..;/admin":        false,
	acme + `x\..\..\..\admin`:     false,
	acme + "%c0%ae%c0%ae/admin":   false,
	acme + "．．/admin":             false,
	acme + "/admin":               false,
	acme + ".htaccess":            false,
}

// exemptEverywhere reports whether a refused client may request target, and checks
// that the middleware and forward-auth agree.
func exemptEverywhere(t *testing.T, target string) bool {
	t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: a\r\n\r\n")))
	if err != nil || r.RequestURI != target || !strings.HasPrefix(target, "/") {
		return false
	}
	f := newFilter(t, "deny all code=511;", &denycode.FilterOptions{TrustedProxies: allowlist.MustParse(proxies), ExemptPaths: []string{"/healthz", acme}})
	r.RemoteAddr = "203.0.113.9:1"
	w := httptest.NewRecorder()
	f.Handler(nothing).ServeHTTP(w, r)
	require.Contains(t, []int{200, 511}, w.Code)
	require.Equal(t, w.Code, serve(f.ForwardAuth(), "10.0.0.1:1", http.Header{xff: {"203.0.113.9"}, "X-Forwarded-Uri": {target}}).Code, target)
	return w.Code == 200
}

func TestExemptPaths(t *testing.T) {
	for target, want := range exemptTargets {
		require.Equal(t, want, exemptEverywhere(t, target), target)
	}
}

func FuzzExemptPaths(f *testing.F) {
	for target := range exemptTargets {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if !exemptEverywhere(t, target) {
			return
		}
		// No decoding or cleaning by a server changes an exempt path.
		sent, _, _ := strings.Cut(target, "?")
		require.True(t, sent == "/healthz" || strings.HasPrefix(sent, acme))
		require.Equal(t, strings.TrimSuffix(sent, "/"), path.Clean(sent))
		for segment := range strings.SplitSeq(sent, "/") {
			require.Equal(t, segment, url.QueryEscape(segment))
		}
	})
}

func TestAnExemptPathNeedsNoClient(t *testing.T) {
	var got denycode.Verdict
	handler := newFilter(t, "deny all code=444;", &denycode.FilterOptions{
		TrustedHops: 2,
		ExemptPaths: []string{"/healthz"},
		Observe:     func(_ *http.Request, v denycode.Verdict) { got = v },
	}).Handler(nothing)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	require.Equal(t, 200, w.Code)
	require.Equal(t, denycode.Verdict{Header: xff, Err: got.Err, Exempt: true}, got)
	require.ErrorContains(t, got.Err, "0 hops")
}

func TestBadExemptPaths(t *testing.T) {
	for path, want := range map[string]string{
		"/":                             "whole site",
		"":                              `start it with "/"`,
		"healthz":                       `start it with "/"`,
		"/acme/*":                       "no wildcards",
		"/a/../b":                       `no "." or ".."`,
		"/a//":                          "single slashes",
		"/a?b":                          "only letters",
		"/a%20b":                        "only letters",
		`/a") { return 200; }`:          "only letters",
		"/" + strings.Repeat("a", 1000): "255 bytes",
	} {
		_, err := denycode.NewFilter(denycode.Rules{}, &denycode.FilterOptions{ExemptPaths: []string{"/healthz", path}})
		require.ErrorContains(t, err, want, path)
	}
}
