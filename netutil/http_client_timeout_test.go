package netutil_test

import (
	"context"
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

func TestAClientsTimeoutIsRedacted(t *testing.T) {
	for name, url := range map[string]string{
		"a silent address": "http://10.0.0.2",
		"a stalled body":   "http://a.test/stall",
		"slow redirects":   "http://10.0.0.3",
		"a silent upgrade": "http://10.0.0.4",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, netutil.Policy{Posture: netutil.Unrestricted()}, redactErrors)
			s.silent(t, "10.0.0.2:80")
			slow := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-time.After(300 * time.Millisecond):
					http.Redirect(w, r, "/", http.StatusFound)
				case <-r.Context().Done():
				}
			})}
			ln := s.net.Listen("10.0.0.3:80")
			go func() { _ = slow.Serve(ln) }()
			defer slow.Close()
			s.proxy(t, "10.0.0.4:80", "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")

			start := time.Now()
			_, err := get(s.client(t, s.Dialer, netutil.ClientOptions{Timeout: time.Second}), url, "Upgrade", "x")
			require.Equal(t, time.Second, time.Since(start), name)
			require.ErrorIs(t, err, context.DeadlineExceeded, name)
			requireRedacted(t, err, denycode.ReasonConnectionFailed)
		})
	}
}

func TestARedactingClientTakesTheLongestTimeout(t *testing.T) {
	s := newSite(t, allowOnly("a.test"), redactErrors)
	mustGet(t, s.client(t, s.Dialer, netutil.ClientOptions{Timeout: math.MaxInt64}), "http://a.test/hops/2")
}

func TestAWebSocketOutlivesARedactingClientsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, allowOnly("a.test"), redactErrors)
		opts := &websocket.DialOptions{HTTPClient: s.client(t, s.Dialer, netutil.ClientOptions{})}
		ws, _, err := websocket.Dial(t.Context(), "ws://a.test/ws", opts) //nolint:bodyclose // websocket.Dial owns the body
		require.NoError(t, err)
		defer ws.CloseNow()
		time.Sleep(time.Hour)
		require.NoError(t, ping(websocket.NetConn(t.Context(), ws, websocket.MessageBinary)))
	})
}
