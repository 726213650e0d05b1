package denycode_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

// Real proxies call this handler in test/interop/proxies.
func TestForwardAuth(t *testing.T) {
	const proxy, permitted, guest, dropped = "10.0.0.1:1", "192.0.2.1", "203.0.113.9", "203.0.113.44"
	const forwardedURI, originalURI = "X-Forwarded-Uri", "X-Original-Uri"
	var verdict denycode.Verdict
	handler := newFilter(t, "deny "+guest+" code=511; deny "+dropped+" code=444; allow all;", &denycode.FilterOptions{
		TrustedProxies: allowlist.MustParse(proxies),
		ExemptPaths:    []string{"/healthz"},
		Observe:        func(_ *http.Request, v denycode.Verdict) { verdict = v },
	}).ForwardAuth()

	for name, tt := range map[string]struct {
		peer   string
		header http.Header
		status int
		err    string
	}{
		"permitted":              {proxy, http.Header{xff: {permitted}}, 200, ""},
		"refused":                {proxy, http.Header{xff: {permitted + ", " + guest}}, 511, ""},
		"444 cannot be passed":   {proxy, http.Header{xff: {dropped}}, 403, ""},
		"nginx passes only 403":  {proxy, http.Header{xff: {guest}, originalURI: {"/"}}, 403, ""},
		"an untrusted peer":      {"192.0.2.1:1", http.Header{xff: {permitted}, forwardedURI: {"/healthz"}}, 403, "not a trusted proxy"},
		"no client":              {proxy, http.Header{forwardedURI: {"/healthz"}}, 403, "no X-Forwarded-For"},
		"an unreadable client":   {proxy, http.Header{xff: {"unknown"}, forwardedURI: {"/healthz"}}, 403, "not an IP address"},
		"exempt for Traefik":     {proxy, http.Header{xff: {dropped}, forwardedURI: {"/healthz?a"}}, 200, ""},
		"exempt for nginx":       {proxy, http.Header{xff: {guest}, originalURI: {"/healthz"}}, 200, ""},
		"forged through nginx":   {proxy, http.Header{xff: {guest}, originalURI: {"/admin"}, forwardedURI: {"/healthz"}}, 403, ""},
		"forged through Traefik": {proxy, http.Header{xff: {guest}, originalURI: {"/healthz"}, forwardedURI: {"/admin"}}, 403, ""},
		"a repeated path":        {proxy, http.Header{xff: {guest}, forwardedURI: {"/healthz", "/admin"}}, 511, ""},
	} {
		w := serve(handler, tt.peer, tt.header)
		require.Equal(t, tt.status, w.Code, name)
		require.Equal(t, "no-store", w.Header().Get("Cache-Control"), name)
		require.Equal(t, tt.status != 200, w.Header().Get("Proxy-Status") != "", name)
		require.Equal(t, tt.status == 200, verdict.Status == 0, name)
		if tt.err == "" {
			require.NoError(t, verdict.Err, name)
		} else {
			require.ErrorContains(t, verdict.Err, tt.err, name)
		}
	}
}

func TestForwardAuthWithoutATrustedProxyRefusesEveryone(t *testing.T) {
	require.Equal(t, 403, serve(newFilter(t, "allow all;", nil).ForwardAuth(), "127.0.0.1:1", http.Header{xff: {"127.0.0.1"}}).Code)
}
