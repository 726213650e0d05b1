package host

import (
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

var goodTargets = map[string]string{
	"GNB.svc:8001":          "gnb.svc:8001",
	"gnb.svc.:1":            "gnb.svc.:1",
	"10.0.0.1:65535":        "10.0.0.1:65535",
	"[0::1]:80":             "[::1]:80",
	"[::ffff:127.0.0.1]:80": "127.0.0.1:80",
}

var badTargets = map[string]string{
	"": "empty", ":80": "empty", "a": "port is missing", "[::1]": "port is missing",
	"a:": "1 to 65535", "a:0": "1 to 65535", "a:65536": "1 to 65535", "a:080": "1 to 65535", "a:+80": "1 to 65535",
	"a:http": "1 to 65535", "a:8_0": "1 to 65535", "a:８０": "1 to 65535", "a:80 ": "1 to 65535", "a:80/x": "1 to 65535",
	"::1:80": "brackets", "[a]:80": "brackets", "[10.0.0.1]:80": "brackets", "[::1:80": "brackets", "[[::1]]:80": "brackets", "[::1]x:80": "brackets",
	"[fe80::1%lo]:80": "zone", "127.1:80": "number", "u:p@a:80": "user info", "ws://a:80": "URL",
}

func TestParseTarget(t *testing.T) {
	for text, want := range goodTargets {
		got, err := ParseTarget(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got.String())
	}
	for text, cause := range badTargets {
		_, err := ParseTarget(text)
		require.ErrorContains(t, err, cause, text)
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seeds := range []map[string]string{goodTargets, badTargets} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if err != nil {
			return
		}
		// Package net must split the text at the same place.
		hostText, portText, err := net.SplitHostPort(text)
		require.NoError(t, err)
		h, err := Parse(hostText)
		require.NoError(t, err)
		require.Equal(t, h, target.Host)
		require.Equal(t, strconv.Itoa(int(target.Port)), portText)
		require.NotZero(t, target.Port)

		again, err := ParseTarget(target.String())
		require.NoError(t, err)
		require.Equal(t, target, again)
	})
}
