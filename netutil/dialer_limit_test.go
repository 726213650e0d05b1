package netutil_test

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func limitConns(n int) func(*netutil.Options) {
	return func(o *netutil.Options) { o.MaxConnsPerScope = n }
}

func TestMaxConnsPerScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("*.svc 10.0.0.0/8"), limitConns(2))
		l.dns.Set("gnb.svc", "10.1.0.1")
		l.echo(t, "10.1.0.1:1")
		l.silentName(t, "silent.svc", 0, 8, "1")

		open := mustDial(t, l.Dialer, "gnb.svc:1")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = l.DialContext(ctx, "tcp", "silent.svc:1") }()
		time.Sleep(time.Second) // the dial has four attempts open, and counts once

		lookups, start := len(l.dns.Lookups()), time.Now()
		_, addrsErr := l.DialAddrs(t.Context(), "tcp", "", []netip.AddrPort{addrPort("10.1.0.1:1")})
		for _, err := range []error{dialErr(t, l.Dialer, "gnb.svc:1"), dialErr(t, l.Dialer, "10.1.0.1:1"), addrsErr} {
			require.ErrorIs(t, err, netutil.ErrTooManyConns)
			require.NotErrorIs(t, err, netutil.ErrDenied)
		}
		require.Zero(t, time.Since(start))
		require.Len(t, l.dns.Lookups(), lookups)
		require.ErrorIs(t, dialErr(t, l.Dialer, "8.8.8.8:1"), netutil.ErrDenied, "the check comes first")
		mustDial(t, l.Scope("other"), "gnb.svc:1")

		cancel()
		synctest.Wait()
		open.Close()
		open.Close()
		for _, failing := range []string{"missing.svc:1", "10.1.0.1:2"} {
			require.NotErrorIs(t, dialErr(t, l.Dialer, failing), netutil.ErrTooManyConns)
		}
		for range 2 {
			mustDial(t, l.Dialer, "gnb.svc:1")
			mustDial(t, l.Dialer, "gnb.svc:1")
			require.ErrorIs(t, dialErr(t, l.Dialer, "gnb.svc:1"), netutil.ErrTooManyConns)

			// A revoked connection stops counting, even if its user never closes it.
			require.NoError(t, l.SetPolicy(netutil.Policy{}))
			require.NoError(t, l.SetPolicy(allowOnly("*.svc")))
		}
	})
}

func TestAPanickingHookLeavesNothingCounted(t *testing.T) {
	l := newLab(t, allowOnly("10.0.0.1"), limitConns(1), func(o *netutil.Options) {
		o.Connect = func(context.Context, string, string) (net.Conn, error) { panic("a bug") }
	})
	for range 2 {
		require.Panics(t, func() { _, _ = l.DialContext(t.Context(), "tcp", "10.0.0.1:1") })
	}
	require.Zero(t, l.Tracked())
}

func TestClientClosesIdleConnectionsAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, allowOnly("*.test"), limitConns(1))
		c := s.client(t, s.Dialer, netutil.ClientOptions{})
		for _, url := range []string{"http://a.test", "https://a.test", "https://b.test", "http://a.test/to?https://a.test/to?https://b.test"} {
			mustGet(t, c, url)
			mustGet(t, c, url, "Connection: close")
		}

		busy, err := c.Get("http://a.test/stall")
		require.NoError(t, err)
		_, err = get(c, "http://b.test")
		require.ErrorIs(t, err, netutil.ErrTooManyConns)
		busy.Body.Close()
		mustGet(t, c, "http://b.test")
	})
}

func TestANegativeLimitIsAnError(t *testing.T) {
	_, err := netutil.NewDialer(netutil.Policy{}, &netutil.Options{MaxConnsPerScope: -1})
	require.ErrorContains(t, err, "MaxConnsPerScope")
}
