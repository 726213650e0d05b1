package validate_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	v "github.com/dialfence/dialfence/validate"
)

func samplePrefixes(t testing.TB) allowlist.URLs {
	prefixes, err := allowlist.ParseURLs("https://github.com/org/ ssh://github.com/org oci://*.example.com/team http://[::1]:8080 https://a.example/b%C3%BCcher")
	require.NoError(t, err)
	return prefixes
}

func TestURLUnder(t *testing.T) {
	requireVerdicts(t, v.URLUnder(samplePrefixes(t)),
		list{
			"https://github.com/org", "HTTPS://GitHub.com.:443/org/x?q=/../{{ .x }}", "ssh://git@github.com/org/repo.git", "oci://a.b.example.com/team/app:1.0",
			"http://[0::1]:8080/a/../{{ .b }}", "https://a.example/bücher/1", "https://a.example/b%C3%BCcher",
		},
		list{
			"https://github.com/", "https://github.com/org-evil", "https://github.com/Org", "http://github.com/org", "https://github.com:8443/org",
			"https://github.com/org/../evil", "https://github.com/org/%252e%252e/evil", "https://github.com/org/%u002e", "https://github.com/org/{{ .up }}",
			"https://github.com/org/$(UP)", "ssh://git@github.com/org/x?/../../evil", "oci://example.com/team", "github.com/org",
			"https://github.com/org/x,https://evil.example", "https://github.com@evil.example/org",
		})
	requireVerdicts(t, v.URLUnder(allowlist.URLs{}), nil, list{"https://github.com/org"})
}

// FuzzURLUnder checks that the rule accepts nothing that the client's own matcher refuses.
func FuzzURLUnder(f *testing.F) {
	f.Add("https://github.com/org/a%20b?c#d")
	f.Add("oci://a.example.com:443/team")
	prefixes := samplePrefixes(f)
	rule := v.URLUnder(prefixes)
	f.Fuzz(func(t *testing.T, s string) {
		if u, err := url.Parse(s); err == nil && len(rule.Check(root, s)) == 0 {
			require.True(t, prefixes.Match(u))
		}
	})
}
