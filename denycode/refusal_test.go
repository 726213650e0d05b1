package denycode_test

import (
	"encoding/json"
	"net/http"
	"strings"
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

var wantsJSON = map[string]bool{
	"":                                  false,
	"*/*":                               false,
	"text/plain":                        false,
	"image/png":                         false,
	"application/json":                  true,
	"Application/Problem+JSON":          true,
	"application/*":                     true,
	"application/json; charset=utf-8":   true,
	"application/json, text/plain, */*": true,
	"text/html\napplication/json":       true,
	"application/json;q=0":              false,
	"application/json;q=0.5, text/*":    false,
	"application/json;q=0.5, */*":       false,
	"application/json, */*;q=0.1":       true,
	"text/plain;q=0, */*":               true,
	"application/json;q=NaN":            true,

	"application/problem+json;q=0, application/json":                  false,
	"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": false,
}

func TestAccept(t *testing.T) {
	handler := newFilter(t, "deny all;", nil).Handler(nothing)
	for accept, want := range wantsJSON {
		w := serve(handler, "10.0.0.1:1", http.Header{"Accept": strings.Split(accept, "\n")})
		require.Equal(t, want, json.Valid(w.Body.Bytes()), accept)
	}
}

func FuzzAccept(f *testing.F) {
	for accept := range wantsJSON {
		f.Add(accept)
	}
	handler := newFilter(f, "deny all;", nil).Handler(nothing)
	f.Fuzz(func(t *testing.T, accept string) {
		w := serve(handler, "10.0.0.1:1", http.Header{"Accept": strings.Split(accept, "\n")})
		require.Equal(t, 403, w.Code)
		require.Equal(t, w.Header().Get("Content-Type") == "application/problem+json", json.Valid(w.Body.Bytes()))
	})
}

// proxyStatusCases maps the lines of Proxy-Status to the name of the proxy that refused, or "".
var proxyStatusCases = keys{
	"":                                    "",
	"edge":                                "",
	"edge; received-status=403":           "",
	"edge; error=connection_timeout":      "",
	"edge; error=http_request_denied_2":   "",
	"error=http_request_denied":           "",
	"; error=http_request_denied":         "",
	"edge;error=http_request_denied":      "edge",
	`edge; error="http_request_denied"`:   "edge",
	"a; error=http_request_denied, cdn":   "a",
	"cdn\nb; error=http_request_denied":   "b",
	`"a, \"b"; error=http_request_denied`: `a, "b`,

	"\"a\x1b\"; error=http_request_denied":                   "a\ufffd",
	`edge; details="x, y; error=http_request_denied; z"`:     "",
	`edge; details="\"; error=http_request_denied; z"`:       "",
	"edge; error=http_request_denied; error=proxy_loop_seen": "",
}

func TestRefusedBy(t *testing.T) {
	for header, want := range proxyStatusCases {
		resp := &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Proxy-Status": strings.Split(header, "\n")}}
		name, refused := denycode.RefusedBy(resp)
		require.Equal(t, want, name, header)
		require.Equal(t, want != "", refused, header)

		resp.StatusCode = http.StatusOK
		_, refused = denycode.RefusedBy(resp)
		require.False(t, refused, "a success is not a refusal")
	}
	_, refused := denycode.RefusedBy(nil)
	require.False(t, refused)
}

func FuzzRefusedBy(f *testing.F) {
	for header := range proxyStatusCases {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		name, refused := denycode.RefusedBy(&http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Proxy-Status": {header}}})
		require.LessOrEqual(t, len(name), 253)
		require.False(t, strings.ContainsAny(name, "\r\n\x1b"))
		require.True(t, !refused || strings.Contains(header, "error="))
	})
}
