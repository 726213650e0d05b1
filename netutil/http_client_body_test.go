package netutil_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestClientLimitsTheBody(t *testing.T) {
	s := newSite(t, allowOnly("a.test"))
	c := s.client(t, s.Dialer, netutil.ClientOptions{MaxResponseBytes: 4096})
	for url := range protocols {
		require.Len(t, mustGet(t, c, url+"/gzip/4096"), 4096)
		for _, size := range []string{"4097", "1000000"} {
			body, err := get(c, url+"/gzip/"+size)
			require.ErrorIs(t, err, netutil.ErrResponseTooLarge)
			require.Len(t, body, 4096)
		}
	}
	_, err := get(c, "http://a.test/unasked-upgrade")
	require.ErrorIs(t, err, netutil.ErrResponseTooLarge)

	// Without a timeout, since 16 MiB can take long under the race detector on a busy machine.
	const overDefault = "http://a.test/gzip/16777217"
	_, err = get(s.client(t, s.Dialer, netutil.ClientOptions{Timeout: -1}), overDefault)
	require.ErrorIs(t, err, netutil.ErrResponseTooLarge)
	mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{Timeout: -1, MaxResponseBytes: -1}), overDefault)
}

func TestASilentUpgradeEndsWithItsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		timeout, deadline time.Duration
		upgrade           string
	}{
		"the client's timeout":              {time.Second, time.Hour, ""},
		"the context":                       {-1, time.Second, ""},
		"the timeout of an upgrade request": {time.Second, time.Hour, "x"},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, allowOnly("10.0.0.1"))
			l.proxy(t, "10.0.0.1:80", "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://10.0.0.1", nil)
			require.NoError(t, err)
			req.Header.Set("Upgrade", c.upgrade)

			start := time.Now()
			resp, err := l.Client(&netutil.ClientOptions{Timeout: c.timeout, MaxResponseBytes: -1}).Do(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
			require.ErrorIs(t, err, context.DeadlineExceeded, name)
			require.Equal(t, time.Second, time.Since(start), name)
		})
	}
}
