package netutil_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

func TestSetPolicyClosesWhatItRefuses(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, allow: a.svc b.svc, scopes: {team: c.svc}`))
	for _, name := range []string{"a.svc", "b.svc", "c.svc"} {
		l.dns.Set(name, "10.0.0.1")
	}
	l.echo(t, "10.0.0.1:1")
	a, b, c := mustDial(t, l.Dialer, "a.svc:1"), mustDial(t, l.Dialer, "b.svc:1"), mustDial(t, l.Scope("team"), "c.svc:1")
	require.NoError(t, mustDial(t, l.Dialer, "b.svc:1").Close())

	require.Error(t, l.SetPolicy(netutil.Policy{UnlistedPorts: []uint16{0}}))
	require.ErrorContains(t, l.Scope("team").SetPolicy(netutil.Policy{}), "cannot change the policy")
	require.NoError(t, ping(b))

	before := len(l.observed())
	require.NoError(t, l.SetPolicy(policy(t, `posture: AllowlistOnly, allow: a.svc, scopes: {team: c.svc}`)))
	require.NoError(t, ping(a))
	require.ErrorIs(t, ping(b), net.ErrClosed)
	require.ErrorIs(t, ping(b), netutil.ErrDenied)
	require.NoError(t, ping(c))
	revoked := l.observed()[before:]
	require.Len(t, revoked, 1, "the connection that was closed already is not reported")
	require.True(t, revoked[0].Revoked)
	require.Equal(t, "b.svc", revoked[0].Host)

	require.NoError(t, l.SetScope("team", list("")))
	require.NoError(t, ping(a))
	require.ErrorIs(t, ping(c), net.ErrClosed)
	require.Empty(t, l.Policy().Scopes)
}

func TestSetPolicyEndsADialInFlight(t *testing.T) {
	for name, ignoresContext := range map[string]bool{"Connect honors its context": false, "Connect ignores its context": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				returned := false
				l := newLab(t, allowOnly("10.0.0.1"), func(o *netutil.Options) {
					connect := o.Connect
					o.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
						if ignoresContext {
							time.Sleep(10 * time.Second)
						} else {
							<-ctx.Done()
							time.Sleep(time.Millisecond)
							returned = true
						}
						return connect(context.WithoutCancel(ctx), network, address)
					}
				})
				server := l.echo(t, "10.0.0.1:1")
				result := make(chan error, 1)
				go func() {
					_, err := l.DialContext(t.Context(), "tcp", "10.0.0.1:1")
					result <- err
				}()
				synctest.Wait()

				require.NoError(t, l.SetPolicy(netutil.Policy{}))
				require.Equal(t, !ignoresContext, returned, "SetPolicy waits for the attempt, but not for ever")
				require.ErrorIs(t, <-result, netutil.ErrDenied)
				synctest.Wait()
				require.EqualValues(t, 1, server.accepted.Load())
				require.Zero(t, server.open.Load())
			})
		})
	}
}

func TestAnAddressWaitingForItsTurnIsCheckedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("gnb.svc"))
		l.dns.Set("gnb.svc", "10.0.0.1", "10.0.0.2", "10.0.0.3")
		l.silent(t, "10.0.0.1:1")
		l.echo(t, "10.0.0.2:1")
		l.echo(t, "10.0.0.3:1")
		narrower := policy(t, `posture: AllowlistOnly, allow: gnb.svc, deny: 10.0.0.2`)
		time.AfterFunc(time.Millisecond, func() { _ = l.SetPolicy(narrower) })
		mustDial(t, l.Dialer, "gnb.svc:1")
		require.Equal(t, []string{"10.0.0.1:1", "10.0.0.3:1"}, l.net.Attempts())
	})
}

func TestADialThatWasResolvingMeetsTheNewPolicy(t *testing.T) {
	for _, answers := range [][]string{nil, {"10.0.0.1"}} {
		var l *lab
		l = newLab(t, allowOnly("gnb.svc"), func(o *netutil.Options) {
			o.Resolver = hookedResolver{o.Resolver, func() { require.NoError(t, l.SetPolicy(netutil.Policy{})) }}
		})
		l.dns.Set("gnb.svc", answers...)
		require.ErrorIs(t, dialErr(t, l.Dialer, "gnb.svc:1"), netutil.ErrDenied)
		require.Empty(t, l.net.Attempts())
	}
}

func TestAFailedLookupIsDescribedByTheNewPolicy(t *testing.T) {
	var l *lab
	l = newLab(t, allowOnly("gnb.svc"), func(o *netutil.Options) {
		o.Resolver = hookedResolver{o.Resolver, func() { require.NoError(t, l.SetPolicy(netutil.Policy{Posture: netutil.PublicOnly()})) }}
	})
	require.Equal(t, denycode.ReasonDestinationNotAllowed, denycode.Describe(dialErr(t, l.Dialer, "gnb.svc:1")).Reason)
}

type hookedResolver struct {
	netutil.Resolver
	before func()
}

func (r hookedResolver) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	r.before()
	return r.Resolver.LookupNetIP(ctx, network, host)
}

func TestAnOpenConnectionKeepsNoOldListInMemory(t *testing.T) {
	l := newLab(t, netutil.Policy{}, func(o *netutil.Options) { o.Observe = nil })
	l.dns.Set("gnb.svc", "10.0.0.1")
	l.echo(t, "10.0.0.1:1")
	// A list's names point into its text, so the text lives as long as the list.
	text := strings.Repeat(" ", 1024) + "gnb.svc"
	alive := weak.Make(unsafe.StringData(text))
	require.NoError(t, l.SetPolicy(allowOnly(text)))
	conn := mustDial(t, l.Dialer, "gnb.svc:1")
	runtime.GC()
	require.NotNil(t, alive.Value())

	require.NoError(t, l.SetPolicy(allowOnly("gnb.svc")))
	eventually(t, func() bool { runtime.GC(); return alive.Value() == nil })
	require.NoError(t, ping(conn))
}

func TestScopes(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, allow: 10.0.0.1, deny: 10.1.0.66`))
	var setters sync.WaitGroup
	for i := range 500 {
		setters.Go(func() {
			if err := l.SetScope(fmt.Sprint("ns", i), list(fmt.Sprintf("10.1.0.0/24:%d", i+1))); err != nil {
				t.Error(err)
			}
		})
	}
	setters.Wait()
	require.Len(t, l.Policy().Scopes, 500)

	l.echo(t, "10.0.0.1:8")
	l.echo(t, "10.1.0.5:8")
	mustDial(t, l.Scope("ns7"), "10.0.0.1:8")
	mustDial(t, l.Scope("ns7"), "10.1.0.5:8")
	require.ErrorIs(t, dialErr(t, l.Scope("ns7"), "10.1.0.66:8"), netutil.ErrDenied, "Deny wins over a grant")
	for _, other := range []string{"", "ns8", "unknown"} {
		var denied *netutil.DeniedError
		require.ErrorAs(t, dialErr(t, l.Scope("ns7").Scope(other), "10.1.0.5:8"), &denied)
		require.Equal(t, other, denied.Decision.Scope)
	}
}

func TestACandidateChangesNothing(t *testing.T) {
	l := newLab(t, allowOnly("old.svc 10.0.0.9"))
	l.dns.Set("old.svc", "10.0.0.1")
	l.echo(t, "10.0.0.1:1")
	open := mustDial(t, l.Dialer, "old.svc:1")

	candidate := policy(t, `posture: AllowlistOnly, scopes: {team: new.svc 10.0.0.2}`)
	require.NoError(t, l.SetCandidate(&candidate))
	clear(candidate.Scopes)
	require.Error(t, l.SetCandidate(&netutil.Policy{UnlistedPorts: []uint16{0}}))
	require.Error(t, l.Scope("team").SetCandidate(nil))

	require.NoError(t, ping(open))
	mustDial(t, l.Scope("team"), "old.svc:1")
	require.ErrorIs(t, dialErr(t, l.Scope("team"), "new.svc:1"), netutil.ErrDenied)
	require.ErrorIs(t, dialErr(t, l.Scope("team"), "10.0.0.2:1"), netutil.ErrDenied)
	require.Equal(t, []string{"old.svc", "old.svc"}, l.dns.Lookups())
	require.Equal(t, []string{"10.0.0.1:1", "10.0.0.1:1"}, l.net.Attempts())
	seen := l.observed()
	require.Len(t, seen, 4)
	for _, d := range seen[1:] {
		require.Equal(t, !d.Allowed, d.Candidate.Allowed, d)
	}

	require.NoError(t, l.SetCandidate(nil))
	mustDial(t, l.Dialer, "old.svc:1")
	require.Nil(t, l.observed()[4].Candidate)
}

func TestARevocationOutranksOtherFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("gnb.svc"))
		l.dns.Set("gnb.svc", "10.0.0.1", "10.0.0.2")
		l.silent(t, "10.0.0.2:1")
		time.AfterFunc(time.Second, func() { _ = l.SetPolicy(netutil.Policy{}) })
		require.ErrorIs(t, dialErr(t, l.Dialer, "gnb.svc:1"), netutil.ErrDenied)
	})
}

func TestAPanickingRestrictStillClosesWhatIsRefused(t *testing.T) {
	var armed atomic.Bool
	l := newLab(t, allowOnly("10.0.0.0/24"), func(o *netutil.Options) {
		o.Restrict = func(d netutil.Decision) error {
			if armed.Load() && d.Addr.Port() == 1 {
				panic("a bug")
			}
			return nil
		}
	})
	conns := map[string][]net.Conn{}
	for _, address := range []string{"10.0.0.1:1", "10.0.0.1:2", "10.0.0.2:2"} {
		l.echo(t, address)
		for range 10 {
			conns[address] = append(conns[address], mustDial(t, l.Dialer, address))
		}
	}

	armed.Store(true)
	require.PanicsWithValue(t, "a bug", func() { _ = l.SetPolicy(allowOnly("10.0.0.1")) })
	for _, conn := range append(conns["10.0.0.1:1"], conns["10.0.0.2:2"]...) {
		require.ErrorIs(t, ping(conn), netutil.ErrDenied)
	}
	for _, conn := range conns["10.0.0.1:2"] {
		require.NoError(t, ping(conn))
	}
	require.Len(t, l.observed(), 30+20)
	require.NoError(t, l.SetPolicy(netutil.Policy{}), "the Dialer is not left locked")
}

func TestARevokedPeerDoesNotGetQueuedData(t *testing.T) {
	ln := listen(t, "127.0.0.1:0")
	defer ln.Close()
	d := newDialer(t, allowOnly(ln.Addr().String()), nil)
	conn, err := d.DialContext(t.Context(), "tcp", ln.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	peer, err := ln.Accept()
	require.NoError(t, err)
	defer peer.Close()

	require.NoError(t, conn.(interface{ SetLinger(int) error }).SetLinger(60))
	// The peer does not read, so most of this stays in our send buffer.
	require.NoError(t, peer.(*net.TCPConn).SetReadBuffer(4<<10))
	require.NoError(t, conn.(interface{ SetWriteBuffer(int) error }).SetWriteBuffer(1<<20))
	require.NoError(t, conn.SetWriteDeadline(time.Now().Add(patience)))
	written, err := conn.Write(make([]byte, 256<<10))
	require.NoError(t, err)

	require.NoError(t, d.SetPolicy(netutil.Policy{}))
	read, err := io.Copy(io.Discard, peer)
	require.ErrorIs(t, err, syscall.ECONNRESET)
	require.Less(t, int(read), written/2, "only what had already arrived")
}

type slowCloser struct{ net.Conn }

func (c slowCloser) Close() error {
	time.Sleep(time.Minute)
	return c.Conn.Close()
}

func TestABlockingCloseDoesNotHoldSetPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, allowOnly("10.0.0.1"), func(o *netutil.Options) {
			connect := o.Connect
			o.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := connect(ctx, network, address)
				return slowCloser{conn}, err
			}
		})
		l.echo(t, "10.0.0.1:1")
		conns := []net.Conn{mustDial(t, l.Dialer, "10.0.0.1:1"), mustDial(t, l.Dialer, "10.0.0.1:1")}
		start := time.Now()
		require.NoError(t, l.SetPolicy(netutil.Policy{}))
		require.Equal(t, time.Second, time.Since(start))
		for _, conn := range conns {
			require.ErrorIs(t, ping(conn), netutil.ErrDenied)
		}
	})
}

func TestSetScopeChecksOnlyItsOwnConnections(t *testing.T) {
	var asked []string
	l := newLab(t, allowOnly("10.0.0.1"), func(o *netutil.Options) {
		o.Restrict = func(d netutil.Decision) error {
			asked = append(asked, d.Scope)
			return nil
		}
	})
	l.echo(t, "10.0.0.1:1")
	for _, scope := range []string{"", "a", "b"} {
		mustDial(t, l.Scope(scope), "10.0.0.1:1")
	}
	asked = nil
	require.NoError(t, l.SetScope("a", list("gnb.svc")))
	require.Equal(t, []string{"a"}, asked)
	require.ErrorContains(t, l.SetScope("", list("gnb.svc")), "empty name")
	require.Len(t, l.Policy().Scopes, 1)
}

func TestSetScopeDoesNotCopyOtherScopes(t *testing.T) {
	grant := list("gnb.svc")
	allocated := func(scopes int) uint64 {
		d := newDialer(t, netutil.Policy{}, nil)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := range scopes {
			require.NoError(t, d.SetScope(fmt.Sprint("ns", i), grant))
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	require.Less(t, allocated(5000), 20*allocated(500))
}
