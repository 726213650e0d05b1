package netutil_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

// These tests run on the fake clock of synctest, which also fails them if a goroutine is left behind.

func TestASilentFamilyDoesNotUseUpTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("gnb.svc"))
		l.dns.Set("gnb.svc", "fd00::1", "fd00::2", "fd00::3", "10.0.0.1", "10.0.0.2")
		l.silent(t, "[fd00::1]:1")
		l.silent(t, "[fd00::2]:1")
		l.echo(t, "10.0.0.2:1")
		start := time.Now()
		mustDial(t, l.Dialer, "gnb.svc:1")
		require.Equal(t, []string{"[fd00::1]:1", "10.0.0.1:1", "[fd00::2]:1", "10.0.0.2:1"}, l.net.Attempts())
		require.Equal(t, 500*time.Millisecond, time.Since(start), "a head start for each silent address, and none for the refusing one")
	})
}

func TestEveryAddressIsTriedWithinTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("gnb.svc"), func(o *netutil.Options) { o.Timeout = time.Second })
		var answers []string
		for i := range 20 {
			answers = append(answers, fmt.Sprintf("10.0.0.%d", i+1))
			l.silent(t, answers[i]+":1")
		}
		l.dns.Set("gnb.svc", append(answers, "10.0.1.1")...)
		l.echo(t, "10.0.1.1:1")
		mustDial(t, l.Dialer, "gnb.svc:1")
	})
}

func TestLosersAreClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("gnb.svc"), func(o *netutil.Options) {
			connect := o.Connect
			o.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
				time.Sleep(time.Second) // it ignores cancellation, so every attempt succeeds
				return connect(context.WithoutCancel(ctx), network, address)
			}
		})
		l.dns.Set("gnb.svc", "10.0.0.1", "10.0.0.2")
		winner, loser := l.echo(t, "10.0.0.1:1"), l.echo(t, "10.0.0.2:1")
		mustDial(t, l.Dialer, "gnb.svc:1")
		time.Sleep(time.Minute)
		require.EqualValues(t, 1, winner.open.Load())
		require.EqualValues(t, 1, loser.accepted.Load())
		require.Zero(t, loser.open.Load())
	})
}

func TestCancellationAndTimeout(t *testing.T) {
	for _, target := range []string{"10.0.0.1:1", "gnb.svc:1"} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, allowOnly("gnb.svc 10.0.0.0/8"))
			l.dns.Set("gnb.svc", "10.0.0.1", "10.0.0.2")
			l.silent(t, "10.0.0.1:1")
			l.silent(t, "10.0.0.2:1")

			start := time.Now()
			err := dialErr(t, l.Dialer, target)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			var netErr net.Error
			require.ErrorAs(t, err, &netErr)
			require.True(t, netErr.Timeout())
			require.Equal(t, 30*time.Second, time.Since(start))

			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			_, err = l.DialContext(ctx, "tcp", target)
			require.ErrorIs(t, err, context.Canceled)

			attempts := len(l.net.Attempts())
			_, err = l.DialContext(ctx, "tcp", target)
			require.ErrorIs(t, err, context.Canceled)
			require.Len(t, l.net.Attempts(), attempts)
		})
	}
}

func TestEachLiteralDialGetsTheWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("10.0.0.0/8"))
		l.echo(t, "10.0.0.1:1")
		l.silent(t, "10.0.0.2:1")
		open := mustDial(t, l.Dialer, "10.0.0.1:1")

		var dials sync.WaitGroup
		for _, delay := range []time.Duration{time.Second, 7 * time.Second, 20 * time.Second, time.Hour} {
			dials.Go(func() {
				time.Sleep(delay)
				start := time.Now()
				_, err := l.DialContext(t.Context(), "tcp", "10.0.0.2:1")
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.NotErrorIs(t, err, context.Canceled)
				assert.Equal(t, 30*time.Second, time.Since(start))
			})
		}
		dials.Wait()
		require.NoError(t, ping(open), "the timeout is for the dial, not the connection")
	})
}

func TestConnectSeesTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var left []time.Duration
		l := newLab(t, allowOnly("gnb.svc 10.0.0.1"), func(o *netutil.Options) {
			o.Connect = func(ctx context.Context, _, _ string) (net.Conn, error) {
				deadline, _ := ctx.Deadline()
				left = append(left, time.Until(deadline))
				return nil, net.ErrClosed
			}
		})
		l.dns.Set("gnb.svc", "10.0.0.1")
		for _, target := range []string{"gnb.svc:1", "10.0.0.1:1"} {
			require.ErrorIs(t, dialErr(t, l.Dialer, target), net.ErrClosed)
		}
		require.Equal(t, []time.Duration{30 * time.Second, 30 * time.Second}, left)
	})
}

// openAttempts wraps Options.Connect to count the attempts in progress, and their peak.
type openAttempts struct {
	mu         sync.Mutex
	open, peak int
}

func (a *openAttempts) add(delta int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open += delta
	a.peak = max(a.peak, a.open)
}

func (a *openAttempts) counts() (open, peak int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.open, a.peak
}

func (a *openAttempts) install(o *netutil.Options) {
	connect := o.Connect
	o.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
		a.add(1)
		defer a.add(-1)
		return connect(ctx, network, address)
	}
}

// silentName gives name n addresses in 10.subnet.0.0/24 that never answer on port.
func (l *lab) silentName(t *testing.T, name string, subnet, n int, port string) {
	var addrs []string
	for i := range n {
		addrs = append(addrs, fmt.Sprintf("10.%d.0.%d", subnet, i+1))
		l.silent(t, addrs[i]+":"+port)
	}
	l.dns.Set(name, addrs...)
}

func TestAtMostFourAttemptsAreOpen(t *testing.T) {
	for _, route := range []string{"direct", "admin's proxy", "tenant's proxy"} {
		synctest.Test(t, func(t *testing.T) {
			var attempts openAttempts
			l := newLab(t, allowOnly("*.svc"), attempts.install, func(o *netutil.Options) {
				if route == "admin's proxy" {
					o.Proxy = &netutil.Proxy{URL: "proxy.svc:1"}
				}
			})
			l.silentName(t, "gnb.svc", 0, 64, "1")
			l.silentName(t, "proxy.svc", 1, 64, "1")
			d := l.Dialer
			if route == "tenant's proxy" {
				d = mustVia(t, d, "proxy.svc:1")
			}

			err := dialErr(t, d, "gnb.svc:1")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, context.Canceled)
			synctest.Wait()
			open, peak := attempts.counts()
			require.Equal(t, 4, peak, route)
			require.Zero(t, open, route)
			require.Len(t, l.net.Attempts(), 64, route)
			require.Zero(t, l.Tracked())
		})
	}
}

func TestASlowHostWithManyAddressesIsReached(t *testing.T) {
	for slow, delay := range map[string]time.Duration{"10.0.0.1:1": 20 * time.Second, "10.0.0.2:1": 1200 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, allowOnly("gnb.svc"), func(o *netutil.Options) {
				connect := o.Connect
				o.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
					if address == slow {
						address = "10.9.0.1:1"
						select {
						case <-time.After(delay):
						case <-ctx.Done():
						}
					}
					return connect(ctx, network, address)
				}
			})
			l.silentName(t, "gnb.svc", 0, 16, "1")
			l.echo(t, "10.9.0.1:1")
			mustDial(t, l.Dialer, "gnb.svc:1")
		})
	}
}

func TestObserveSeesTheDeadlineOfALiteralDial(t *testing.T) {
	server := serveEcho(t, listen(t, "127.0.0.1:0"))
	var hasDeadline bool
	mustDial(t, newDialer(t, allowOnly(server.addr), &netutil.Options{Observe: func(ctx context.Context, _ netutil.Decision) {
		_, hasDeadline = ctx.Deadline()
	}}), server.addr)
	require.True(t, hasDeadline)
}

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
