package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/denycode"
)

func TestSourceFilter(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "app saw ", r.Header["X-Forwarded-For"], r.Header["X-Real-Ip"], r.Header["X-Forwarded-Proto"])
	}))
	defer app.Close()
	upstream, err := url.Parse(app.URL)
	require.NoError(t, err)

	var log strings.Builder
	trusted := allowlist.MustParse("10.0.0.1")
	filter, err := newFilter(trusted, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	require.NoError(t, loadRules(filter, "testdata/office.rules"))
	handler := filter.Handler(newProxy(upstream, trusted))

	// get returns the status, and who refused or else the application's body.
	get := func(peer, client string) string {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = peer + ":1"
		r.Header = http.Header{"X-Forwarded-For": {client}, "X-Real-Ip": {client}, "X-Forwarded-Proto": {"https"}}
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		if name, refused := denycode.RefusedBy(w.Result()); refused {
			return fmt.Sprint(w.Code, " from ", name)
		}
		return fmt.Sprint(w.Code, " ", w.Body)
	}
	require.Equal(t, "403 app saw [192.168.2.1, 10.0.0.1] [192.168.2.1] [https]", get("10.0.0.1", "192.168.2.1"))
	require.Equal(t, "403 app saw [127.0.0.1] [] [http]", get("127.0.0.1", "192.168.1.1"), "an untrusted peer's headers are replaced")
	require.Equal(t, "403 from sourcefilter", get("10.0.0.1", "unknown"))
	require.Equal(t, "511 from sourcefilter", get("10.0.0.1", "192.168.1.1"))
	require.Contains(t, log.String(), `status=511 client=192.168.1.1 rule="deny 192.168.1.0/24 code=511;" origin="line 2"`)

	path := filepath.Join(t.TempDir(), "rules")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.ErrorContains(t, loadRules(filter, path), "no rule")
	require.Equal(t, "511 from sourcefilter", get("10.0.0.1", "192.168.1.1"), "the old rules stay")

	require.NoError(t, os.WriteFile(path, []byte("deny all code=404;"), 0o600))
	require.NoError(t, loadRules(filter, path))
	require.Equal(t, "404 from sourcefilter", get("10.0.0.1", "192.168.1.1"))
}
