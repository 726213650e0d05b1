package denycode_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
)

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
