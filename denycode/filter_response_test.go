package denycode_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

func TestRefusal(t *testing.T) {
	const (
		link   = "https://example.com/vpn?a=1&b=2"
		detail = "edge-1 refused this request because of the address that it came from. The application did not see it."
	)
	handler := newFilter(t, "deny 10.0.0.0/8 code=511; deny all code=499;", &denycode.FilterOptions{Name: "edge-1", Link: link}).Handler(nothing)

	w := serve(handler, "10.0.0.1:1", nil)
	require.Equal(t, 511, w.Code)
	require.Equal(t, http.Header{
		"Proxy-Status":           {`edge-1; error=http_request_denied; details="source address not permitted"`},
		"Cache-Control":          {"no-store"},
		"Content-Type":           {"text/plain; charset=utf-8"},
		"Link":                   {"<" + link + `>; rel="help"`},
		"Vary":                   {"Accept"},
		"X-Content-Type-Options": {"nosniff"},
	}, w.Header())
	require.Equal(t, "511 Network Authentication Required\n"+detail+"\nTo gain access, see "+link+"\n", w.Body.String())

	acceptJSON := http.Header{"Accept": {"application/json"}}
	w = serve(handler, "10.0.0.1:1", acceptJSON)
	require.Equal(t, "application/problem+json", w.Header().Get("Content-Type"))
	require.JSONEq(t, `{"type": "about:blank", "title": "Network Authentication Required", "status": 511,
		"detail": "`+detail+`", "link": "`+link+`"}`, w.Body.String())

	w = serve(handler, "192.0.2.1:1", acceptJSON)
	require.Empty(t, w.Header().Values("Link"), "only a 511 has the link")
	require.JSONEq(t, `{"type": "about:blank", "title": "Refused", "status": 499, "detail": "`+detail+`"}`, w.Body.String())
}

func TestARefusalShowsNothingOfTheRules(t *testing.T) {
	one := newFilter(t, "allow 10.0.0.0/8; deny all;", nil).Handler(nothing)
	other := newFilter(t, "deny 192.0.2.0/24;", nil).Handler(nothing)
	for _, header := range []http.Header{nil, {"Accept": {"application/json"}}} {
		want := serve(one, "198.51.100.1:1", header)
		require.Equal(t, want, serve(other, "192.0.2.1:1", header))
		require.Equal(t, want, serve(other, "unreadable", header))
	}
}

func TestARefusalOverridesOuterHeaders(t *testing.T) {
	filtered := newFilter(t, "deny all;", nil).Handler(nothing)
	w := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Content-Length", "1")
		w.Header().Set("Vary", "Origin")
		filtered.ServeHTTP(w, r)
	}), "10.0.0.1:1", nil)
	require.Equal(t, []string{"no-store"}, w.Header().Values("Cache-Control"))
	require.Equal(t, []string{"Origin", "Accept"}, w.Header().Values("Vary"))
	require.Empty(t, w.Header().Values("Content-Length"))
}

func TestOmitProxyStatus(t *testing.T) {
	opts := &denycode.FilterOptions{OmitProxyStatus: true}
	w := serve(newFilter(t, "deny all code=404;", opts).Handler(nothing), "10.0.0.1:1", nil)
	require.Equal(t, 404, w.Code)
	require.NotContains(t, w.Header(), "Proxy-Status")
	require.Equal(t, "no-store", w.Header().Get("Cache-Control"))

	nginx, err := denycode.Rules{}.Nginx("x", opts)
	require.NoError(t, err)
	haproxy, err := denycode.Rules{}.HAProxy("x", opts)
	require.NoError(t, err)
	for _, config := range []string{nginx.Server, haproxy} {
		require.Contains(t, config, "Cache-Control")
		require.NotContains(t, config, "Proxy-Status")
	}
}
