package host

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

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
