package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestSafe(t *testing.T) {
	for _, c := range []struct {
		in    string
		limit int
		want  string
	}{
		{"naïve 日本語", 100, "naïve 日本語"},
		{"a\r\nlevel=ERROR\tb\u2028c\u00a0", 100, "a  level=ERROR b c "},
		{"\x1b[2J\x00\x7f\u009b", 100, "\ufffd[2J\ufffd\ufffd\ufffd"},
		{"a\u202eb\u200bc\ufeffd\u00ad", 100, "a\ufffdb\ufffdc\ufffdd\ufffd"},
		{"\U000e0041\u3164\ufe0f\u2800\u034f", 100, strings.Repeat("\ufffd", 5)},
		{"a\xffb\xc3", 100, "a\ufffdb\ufffd"},
		{"12345", 5, "12345"},
		{"123456", 5, "12..."},
		{"日本語", 8, "日..."},
		{"abc", 2, "ab"},
		{"abc", 0, ""},
		{"abc", -1, ""},
	} {
		require.Equal(t, c.want, Safe(c.in, c.limit), "%q", c.in)
	}
}

func FuzzSafe(f *testing.F) {
	f.Add("a\x1b\u202e日本\xff", 9)
	f.Fuzz(func(t *testing.T, in string, limit int) {
		out := Safe(in, limit)
		require.LessOrEqual(t, len(out), max(limit, 0))
		require.True(t, utf8.ValidString(out))
		require.False(t, strings.ContainsFunc(out, func(r rune) bool { return !unicode.IsPrint(r) }))
		require.Equal(t, out, Safe(out, limit))
	})
}

func TestQuote(t *testing.T) {
	require.Equal(t, `"bücher"`, Quote("bücher"))
	require.Equal(t, `"a\u3164\n"`, Quote("a\u3164\n"))
	require.Equal(t, `"`+strings.Repeat("a", 97)+`..."`, Quote(strings.Repeat("a", 1000)))
}

func TestDecode(t *testing.T) {
	for in, want := range map[string]string{
		"aé":                    "aé",
		"\ufeffaé":              "aé",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"\xff\xfea\x00b":        "a\ufffd",
	} {
		require.Equal(t, want, Decode(in))
	}
}
