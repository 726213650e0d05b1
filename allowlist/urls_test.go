package allowlist_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
)

func parseURLs(t *testing.T, text string) allowlist.URLs {
	t.Helper()
	l, err := allowlist.ParseURLs(text)
	require.NoError(t, err)
	return l
}

func parseURL(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func TestURLsMatch(t *testing.T) {
	l := parseURLs(t, "https://github.com/org/ oci://*.example.com/team http://[::1]:8080 ssh://bücher.example/my%20repo")
	for want, urls := range map[bool][]string{
		true: {
			"https://github.com/org", "https://github.com/org/", "HTTPS://GitHub.com.:443/org/x?q=/../#f", "https://github.com/%6Frg/x",
			"https://github.com/org/x/compare/a...b", "oci://a.b.example.com:443/team/app:1.0", "http://[0::1]:8080",
			"http://[::1]:8080/a/../b%2Fc", "ssh://git@xn--bcher-kva.example/my repo/x",
		},
		false: {
			"https://github.com", "https://github.com/", "https://github.com/org-evil", "https://github.com/Org/x", "https://github.com//org/x",
			"https://github.com/org;x/y", "https://github.com/x/org", "https://github.com/?/org", "http://github.com/org", "http://github.com:443/org",
			"https://github.com:8443/org", "https://a.github.com/org", "https://github.com@evil.example/org", "https:github.com/org", "/org",
			"https://github.com/org/../evil", "https://github.com/org/%2e%2e/evil", "https://github.com/org/%252e%252e/evil",
			"https://github.com/org/..;/evil", "https://github.com/org%2Fx", "https://github.com/org/a%2fb", `https://github.com/org/..\evil`,
			"oci://example.com/team", "oci://aexample.com/team", "oci://a.example.com:5000/team", "http://[::1]", "http://[::1%25lo]:8080",
		},
	} {
		for _, text := range urls {
			require.Equal(t, want, l.Match(parseURL(t, text)), text)
			require.False(t, allowlist.URLs{}.Match(parseURL(t, text)))
		}
	}
	require.False(t, l.Match(nil))
	require.False(t, l.Match(&url.URL{Scheme: "https", Host: "github.com", Path: "/org/x", Opaque: "/evil"}))
	require.False(t, l.Match(&url.URL{Scheme: "https", Host: "github.com", Path: "/org/../evil", RawPath: "/org/x"}))

	for host, want := range map[string]bool{"": true, "GitHub.com:443": true, "github.com:80": false, "evil.example": false, "a b": false} {
		require.Equal(t, want, l.MatchRequest(parseURL(t, "https://github.com/org/x"), host), host)
	}
}

func TestURLsInFlagsAndDocuments(t *testing.T) {
	const want = "https://*.a.example/x%2Cy,https://[::1]/b%C3%BCcher,other://c.example:9"
	l := parseURLs(t, "\ufeff# ours\r\n\"HTTPS://*.A.example.:443/x%2cy/\" # a comment\r\n")
	before := l
	require.NoError(t, l.Set("https://[::1]/bücher; other://c.example:9/, other://c.example:9"))
	require.Error(t, l.Set("https://d.example d.example"))
	require.Error(t, l.Set("https://d.example # ours, https://e.example"), "a comment would swallow an entry")
	require.Equal(t, want, l.String())
	require.Equal(t, 1, before.Len(), "a copy must not change")
	require.Equal(t, allowlist.URLPrefix{Scheme: "https", Host: "a.example", Wildcard: true, Port: 443, Path: "/x,y"}, slices.Collect(l.All())[0])

	for _, codec := range []struct {
		marshal   func(any) ([]byte, error)
		unmarshal func([]byte, any) error
	}{{json.Marshal, json.Unmarshal}, {yamlv3.Marshal, yamlv3.Unmarshal}} {
		data, err := codec.marshal(l)
		require.NoError(t, err)
		again := parseURLs(t, "https://old.example")
		require.NoError(t, codec.unmarshal(data, &again))
		require.True(t, l.Equal(again), "%s", data)
	}
}

var badURLPrefixes = map[string]string{
	"github.com/org":                      "starts with its scheme",
	"https://a.example/x,y":               "write a comma as %2C",
	"https://u:hunter2@a.example":         "user info",
	"https://a.example/?token=hunter2":    "query",
	"https://a.example/x?":                "query",
	"https://a.example/x#y":               "fragment",
	"https://a.example/org/*":             "only wildcard",
	"https://a.*.example":                 "only wildcard",
	"https://*.10.0.0.1":                  "for names",
	"https://a.example/x/../y":            "never matches",
	"https://a.example/x%2Fy":             "never matches",
	"https://a.example/xhttps://b.exampe": "separate two URLs",
	"https://a.example/x%3By":             "servers disagree",
	"other://a.example":                   "no default port",
	"https:///x":                          "no host",
	"https://127.1":                       "four decimal numbers",
	`["https://a.example"]`:               "JSON or YAML array",
}

func TestBadURLPrefixes(t *testing.T) {
	for text, want := range badURLPrefixes {
		l, err := allowlist.ParseURLs("https://good.example\n" + text)
		require.ErrorContains(t, err, "line 2: ")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
		require.Zero(t, l)
	}
}

func FuzzParseURLs(f *testing.F) {
	f.Add("https://*.a.example:8/x%20y/ oci://[::1]")
	for text := range badURLPrefixes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := allowlist.ParseURLs(text)
		if err != nil {
			return
		}
		require.True(t, l.Equal(parseURLs(t, l.String())), l)
		for p := range l.All() {
			if !strings.Contains(p.String(), "*") && host.CheckURL(p.String()+"/x") == nil {
				require.True(t, l.Match(parseURL(t, p.String()+"/x")), p)
			}
		}
	})
}

func ExampleParseURLs() {
	prefixes, err := allowlist.ParseURLs("https://github.com/my-org/, oci://*.example.com/team")
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range []string{"/my-org/app", "/my-org-evil/app", "/my-org/../other"} {
		fmt.Println(path, prefixes.Match(&url.URL{Scheme: "https", Host: "github.com", Path: path}))
	}
	// Output:
	// /my-org/app true
	// /my-org-evil/app false
	// /my-org/../other false
}

func TestAURLPrefixWithAStarInsideItsHost(t *testing.T) {
	l := parseURLs(t, "HTTPS://STS.*.amazonaws.com.:443/v1")
	require.Equal(t, "https://sts.*.amazonaws.com/v1", l.String())
	require.True(t, l.Match(parseURL(t, "https://sts.eu-west-1.amazonaws.com/v1/x")))
	for _, other := range []string{"https://sts.eu-west-1.amazonaws.com/v2", "https://sts.a.b.amazonaws.com/v1", "https://sts.amazonaws.com/v1", "https://x.sts.a.amazonaws.com/v1"} {
		require.False(t, l.Match(parseURL(t, other)), other)
	}
}
