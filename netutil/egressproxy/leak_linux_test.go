package egressproxy_test

import (
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	assert.NoError(t, err)
	return len(entries)
}

func awaitDescriptors(t *testing.T, limit int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.LessOrEqual(c, openDescriptors(t), limit)
	}, patience, 10*time.Millisecond)
}

func TestAnIdleTunnelHoldsTwoDescriptors(t *testing.T) {
	const tunnels, burst = 20, 1 << 20
	target := serveTCP(t, func(conn *net.TCPConn) {
		_, _ = conn.Write(make([]byte, burst))
		echo(conn)
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	before := openDescriptors(t)
	var clients []*rawClient
	for range tunnels {
		c := p.tunnel(t, named("listed.test", target))
		_, err := io.CopyN(io.Discard, c.reader, burst)
		require.NoError(t, err)
		clients = append(clients, c)
	}
	awaitDescriptors(t, before+tunnels*4) // the client and the target are in this process too
	for _, c := range clients {
		c.requireEcho(t)
	}
}

func TestTunnelsLeaveNothingBehind(t *testing.T) {
	const rounds, perRound = 50, 100
	target := serveTCP(t, echo)
	dialer := newDialer(t, allow("listed.test, decoy.test"), netutil.Options{})
	p := startProxy(t, dialer, egressproxy.Options{})
	goroutines, descriptors := goleak.IgnoreCurrent(), openDescriptors(t)

	for range rounds {
		require.NoError(t, dialer.SetPolicy(allow("listed.test, decoy.test")))
		var opened, done sync.WaitGroup
		for i := range perRound {
			opened.Add(1)
			done.Go(func() { useTunnel(t, p, target, i, opened.Done) })
		}
		opened.Wait() // some have their tunnel, and the others have only asked for it
		require.NoError(t, dialer.SetPolicy(allow("listed.test")))
		done.Wait()
	}

	p.awaitConns(t, 0)
	awaitDescriptors(t, descriptors)
	require.Eventually(t, func() bool {
		return goleak.Find(goroutines, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.Eventually")) == nil
	}, patience, 10*time.Millisecond)
	results := map[egressproxy.Result]int{}
	for _, e := range p.recorded() {
		results[e.Result]++
	}
	require.GreaterOrEqual(t, results[egressproxy.ResultRevoked], rounds*perRound/5)
	require.GreaterOrEqual(t, results[egressproxy.ResultAllowed], rounds*perRound*3/5)
}

// useTunnel asks for a tunnel, and ends it in one of five ways.
func useTunnel(t *testing.T, p *proxy, target net.Listener, i int, opened func()) {
	const (
		closes = iota
		resetsMidTransfer
		resetsBeforeTheAnswer
		isRevoked
		racesWithTheReload
	)
	opened = sync.OnceFunc(opened)
	defer opened()
	conn, err := net.Dial("tcp", p.ln.Addr().String())
	if !assert.NoError(t, err) {
		return
	}
	defer conn.Close()
	assert.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	ending, name := i%5, "listed.test"
	if ending >= isRevoked {
		name = "decoy.test"
	}
	_, err = io.WriteString(conn, connect(named(name, target), ""))
	assert.NoError(t, err)
	if ending != resetsBeforeTheAnswer && ending != racesWithTheReload {
		_, err = conn.Read(make([]byte, 100))
		assert.NoError(t, err)
	}
	opened()

	switch ending {
	case closes:
	case resetsMidTransfer, resetsBeforeTheAnswer:
		_, _ = conn.Write(make([]byte, 64<<10))
		assert.NoError(t, conn.(*net.TCPConn).SetLinger(0))
	default:
		_, err = io.ReadAll(conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	}
}
