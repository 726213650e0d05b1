package netutil_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
)

func TestHTTPSOnly(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{HTTPSOnly: true})
	for _, url := range []string{"http://a.test/?hunter2", "https://a.test/to?http://a.test/?hunter2"} {
		_, err := get(c, url)
		var denied *netutil.DeniedError
		require.ErrorAs(t, err, &denied)
		require.Contains(t, denied.Error(), "HTTPSOnly")
		require.NotContains(t, denied.Error(), "hunter2")
	}
	require.Equal(t, []string{"10.0.0.1:443"}, s.net.Attempts())
	require.Equal(t, []string{"restricted", "name_listed", "restricted"}, reasonsOf(s.observed()))
}

func TestURLPrefixes(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	urls, err := allowlist.ParseURLs("https://a.test/org/, https://a.test/to, https://b.test/")
	require.NoError(t, err)
	c := s.client(t, s.Dialer, netutil.ClientOptions{URLs: &urls})
	urls = allowlist.URLs{} // the client has its own copy

	for _, url := range []string{"https://a.test/org-evil", "https://a.test/org/../x", "https://a.test/org/%2e%2e/x", "http://a.test/org/x", "https://b.test/"} {
		require.ErrorIs(t, errorOf(get(c, url)), netutil.ErrDenied, url)
	}
	req, err := http.NewRequest(http.MethodGet, "https://a.test/org/x", nil)
	require.NoError(t, err)
	req.Host = "b.test"
	require.ErrorIs(t, errorOf(c.Do(req)), netutil.ErrDenied) //nolint:bodyclose // there is no response
	require.ErrorIs(t, errorOf(get(s.client(t, s.Dialer, netutil.ClientOptions{URLs: &urls}), "https://a.test/org/x")), netutil.ErrDenied)
	require.Empty(t, s.net.Attempts())

	mustGet(t, c, "https://a.test/org/x")
	mustGet(t, c, "https://a.test/to?/org/x")
	require.ErrorIs(t, errorOf(get(c, "https://a.test/to?/other")), netutil.ErrDenied, "a pooled connection makes no difference")
}
