package netutil_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/dialfence/dialfence/netutil"
)

type stressResolver map[string][]netip.Addr

func (r stressResolver) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	return r[name], nil
}

// Of three servers on loopback, one is always permitted, one never, and one by every other policy.
func TestStress(t *testing.T) {
	const workers = 64
	dials := int64(100_000)
	if testing.Short() {
		dials /= 20
	}
	always := serveEcho(t, listen(t, "127.0.0.1:0"))
	port := netip.MustParseAddrPort(always.addr).Port()
	sometimes := serveEcho(t, listen(t, fmt.Sprint("127.0.0.2:", port)))
	never := serveEcho(t, listen(t, fmt.Sprint("127.0.0.3:", port)))
	wide, narrow := allowOnly("all.test 127.0.0.1 127.0.0.2"), allowOnly("all.test 127.0.0.1")
	targets := []string{always.addr, sometimes.addr, sometimes.addr, never.addr, fmt.Sprint("all.test:", port)}

	// phase is odd from when SetPolicy(narrow) has returned until SetPolicy(wide) is called.
	var phase, forbidden, connected, refused, canceled, revoked atomic.Int64
	narrowSince := func(start int64) bool { return start%2 == 1 && phase.Load() == start }
	d := newDialer(t, wide, &netutil.Options{
		Resolver: stressResolver{"all.test": {addrPort(never.addr).Addr(), addrPort(sometimes.addr).Addr(), addrPort(always.addr).Addr()}},
		Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
			start := phase.Load()
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			if address == sometimes.addr && narrowSince(start) {
				forbidden.Add(1)
			}
			_ = conn.(*net.TCPConn).SetLinger(0) // no TIME_WAIT, which would use up the ports
			return conn, nil
		},
	})

	goroutines, descriptors, heap := goleak.IgnoreCurrent(), countDescriptors(t), liveHeap()
	var started atomic.Int64
	var running sync.WaitGroup
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	more := func() bool { return started.Load() < dials && ctx.Err() == nil }
	running.Go(func() {
		for more() {
			err := d.SetPolicy(narrow)
			phase.Add(1)
			time.Sleep(2 * time.Millisecond)
			phase.Add(1)
			if err := errors.Join(err, d.SetPolicy(wide)); err != nil {
				t.Error(err)
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
	for worker := range uint64(workers) {
		running.Go(func() {
			for r := rand.New(rand.NewPCG(worker, 7)); more(); {
				started.Add(1)
				timeout := patience
				if r.IntN(4) == 0 {
					timeout = time.Duration(r.IntN(300)) * time.Microsecond
				}
				ctx, cancel := context.WithTimeout(ctx, timeout)
				conn, err := d.DialContext(ctx, "tcp", pick(r, targets))
				cancel()
				switch {
				case errors.Is(err, netutil.ErrDenied):
					refused.Add(1)
				case errors.Is(err, context.DeadlineExceeded):
					canceled.Add(1)
				case err != nil:
					t.Error(err)
				default:
					connected.Add(1)
					if r.IntN(50) == 0 {
						time.Sleep(10 * time.Millisecond) // let a change of policy find it open
					}
					start := phase.Load()
					open := conn.SetDeadline(time.Time{}) == nil
					switch to := conn.RemoteAddr().String(); {
					case open && to == sometimes.addr && narrowSince(start):
						forbidden.Add(1)
					case !open && to == always.addr:
						t.Error("a permitted connection was closed")
					case !open:
						revoked.Add(1)
					}
					conn.Close()
				}
			}
		})
	}
	running.Wait()
	require.NoError(t, ctx.Err())
	t.Logf("%d dials: %d connected (%d of them revoked), %d refused, %d canceled; %d changes of policy",
		started.Load(), connected.Load(), revoked.Load(), refused.Load(), canceled.Load(), phase.Load())

	require.Zero(t, forbidden.Load())
	require.Zero(t, never.accepted.Load())
	for _, outcome := range []*atomic.Int64{&connected, &refused, &canceled, &sometimes.accepted} {
		require.Positive(t, outcome.Load())
	}
	require.True(t, revoked.Load() > 0 || testing.Short(), "no change of policy found a connection open")
	eventually(t, func() bool { return d.Tracked() == 0 && countDescriptors(t) <= descriptors })
	goleak.VerifyNone(t, goroutines)
	// One leaked entry for each connection would be over 10 MB.
	require.Less(t, liveHeap()-heap, int64(4<<20))
}

func countDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Error(err)
	}
	return len(entries)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only demotes what sync.Pool holds
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
