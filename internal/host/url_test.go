package host

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var goodURLs = map[string]string{
	"http://a.example":            "a.example:80",
	"HTTPS://A.example./x?y#z":    "a.example.:443",
	"ws://[::1]":                  "[::1]:80",
	"wss://bücher.example:8443/ä": "xn--bcher-kva.example:8443",
	"http://a.example?@b.example": "a.example:80",
}

var badURLs = map[string]string{
	"": "scheme", "a.example": "scheme", "//a.example": "scheme", "file:///etc/passwd": "scheme", "gopher://a": "scheme",
	"http:a.example": "no host", "http:///x": "no host", "http://:80": "empty",
	"http://u:hunter2@a/?hunter2": "user info", "http://@a": "user info", "http://u:hunter2%zz@a/": "user info", `http://a\@b`: "user info",
	"http://u:hunter2/x@a/": "1 to 65535", "http://a:/": "1 to 65535", "http://a:0": "1 to 65535", "http://a:x/?hunter2": "1 to 65535",
	"http://127.1/?hunter2": "number", "http://[fe80::1%25lo]/": "zone", "http://[a]/": "brackets",
	"http://a b/": "' '", "http://a/%zz?hunter2": "cannot be parsed", " http://a": "cannot be parsed",
}

func TestParseURL(t *testing.T) {
	for text, want := range goodURLs {
		_, got, err := ParseURL(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got.String())
	}
	for text, cause := range badURLs {
		_, _, err := ParseURL(text)
		require.ErrorContains(t, err, cause, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseURL(f *testing.F) {
	for _, seeds := range []map[string]string{goodURLs, badURLs} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, target, err := ParseURL(text)
		if err != nil {
			require.False(t, strings.Contains(err.Error(), "hunter2"))
			return
		}
		// net/http dials Hostname, so that must be the host that was checked.
		h, err := Parse(u.Hostname())
		require.NoError(t, err)
		require.Equal(t, h, target.Host)
		require.Nil(t, u.User)
	})
}

func TestHasUnsafePath(t *testing.T) {
	for want, paths := range map[bool][]string{
		true: {
			"/a/..", "/a/../b", "/a/./b", "/a/%2e%2E/b", "/a/.%2e/b", "/a/%252e%252E/b", "/a/%25%32%65%25%32%45/b",
			"/a/..;/b", "/a/..;x=1/b", "/a/%2e%2e%3b/b", "/a/..%253B/b", "/a/..%00/b", "/a/.. ", "/a/..%3f", "/a/..%23",
			"/a/b%2fc", "/a/b%2Fc", "/a/b%252fc", "/a/ü%2fc", `/a/..\b`, "/a/b%5cc", "/a/b%255Cc",
		},
		false: {
			"", "/", "/a//b", "/a/.git", "/a/..b", "/a/b..", "/a/...", "/a/v1...v2", "/a/b;x=..", "/a/100%25", "/a/b%20c", "/a/b%2ec", "/a?x=/../%2f", "/a#/../",
		},
	} {
		for _, path := range paths {
			u, err := url.Parse("https://a.example" + path)
			require.NoError(t, err)
			require.Equal(t, want, HasUnsafePath(u), path)
		}
	}
}
