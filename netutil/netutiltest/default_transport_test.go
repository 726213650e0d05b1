package netutiltest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// failureRecorder keeps a failure from failing the real test.
type failureRecorder struct {
	testing.TB
	message string
}

func (r *failureRecorder) Errorf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
}

func TestForbidDefaultTransport(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	get := func(client *http.Client) error {
		resp, err := client.Get(server.URL)
		if err == nil {
			resp.Body.Close()
		}
		return err
	}
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.Unrestricted()}, nil)
	require.NoError(t, err)
	copiedEarlier := http.DefaultTransport
	clone := func() *http.Transport { return http.DefaultTransport.(*http.Transport).Clone() }

	for name, tt := range map[string]struct {
		transport func() http.RoundTripper
		forbidden bool
	}{
		"no transport":             {func() http.RoundTripper { return nil }, true},
		"a pointer copied earlier": {func() http.RoundTripper { return copiedEarlier }, true},
		"a clone":                  {func() http.RoundTripper { return clone() }, true},
		"a guarded clone":          {func() http.RoundTripper { return dialer.Transport(clone()) }, false},
	} {
		require.NoError(t, get(http.DefaultClient), "the transport is restored, and now has a pooled connection")
		var recorder failureRecorder
		t.Run(name, func(t *testing.T) {
			recorder.TB = t
			netutiltest.ForbidDefaultTransport(&recorder)
			require.Equal(t, tt.forbidden, get(&http.Client{Transport: tt.transport()}) != nil)
		})
		if tt.forbidden {
			require.Contains(t, recorder.message, server.Listener.Addr().String(), name)
		} else {
			require.Empty(t, recorder.message, name)
		}
	}
}
