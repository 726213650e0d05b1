package netutil_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for what must happen. It is no measure of speed.
const patience = 30 * time.Second

var (
	list     = allowlist.MustParse
	addrPort = netip.MustParseAddrPort
)

func prefixes(texts ...string) (ps []netip.Prefix) {
	for _, s := range texts {
		ps = append(ps, netip.MustParsePrefix(s))
	}
	return ps
}

func allowOnly(entries string) netutil.Policy {
	return netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: list(entries)}
}

// A lab is a Dialer on an in-memory network. It sends no packet, so a test may dial any address.
type lab struct {
	*netutil.Dialer
	dns netutiltest.Resolver
	net netutiltest.Network

	mu   sync.Mutex
	seen []netutil.Decision
}

func newLab(t *testing.T, p netutil.Policy, configure ...func(*netutil.Options)) *lab {
	l := &lab{}
	opts := &netutil.Options{Resolver: &l.dns, Connect: l.net.Connect, Observe: func(_ context.Context, d netutil.Decision) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.seen = append(l.seen, d)
	}}
	for _, c := range configure {
		c(opts)
	}
	l.Dialer = newDialer(t, p, opts)
	return l
}

func (l *lab) observed() []netutil.Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.seen)
}

// echo starts an echo server in the lab.
func (l *lab) echo(t *testing.T, address string) *echoServer {
	return serveEcho(t, l.net.Listen(address))
}

// silent makes an address that neither accepts nor refuses.
func (l *lab) silent(t *testing.T, address string) {
	ln := l.net.Listen(address)
	t.Cleanup(func() { ln.Close() })
}

func newDialer(t *testing.T, p netutil.Policy, opts *netutil.Options) *netutil.Dialer {
	d, err := netutil.NewDialer(p, opts)
	require.NoError(t, err)
	return d
}

type echoServer struct {
	addr           string
	accepted, open atomic.Int64
}

func listen(t *testing.T, address string) net.Listener {
	ln, err := net.Listen("tcp", address)
	require.NoError(t, err)
	return ln
}

func serveEcho(t *testing.T, ln net.Listener) *echoServer {
	s := &echoServer{addr: ln.Addr().String()}
	serve(t, ln, func(conn net.Conn) {
		s.accepted.Add(1)
		s.open.Add(1)
		defer s.open.Add(-1)
		_, _ = io.Copy(conn, conn)
	})
	return s
}

// serve handles each connection of ln until the test ends, and then closes it.
func serve(t *testing.T, ln net.Listener, handle func(net.Conn)) {
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		ln.Close()
		running.Wait()
	})
}

func startDNS(t *testing.T) *dnstest.Server {
	dns, err := dnstest.Start()
	require.NoError(t, err)
	t.Cleanup(dns.Close)
	return dns
}

// mustDial returns a working connection to an echo server.
func mustDial(t *testing.T, d *netutil.Dialer, address string) net.Conn {
	t.Helper()
	conn, err := d.DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, ping(conn))
	return conn
}

func dialErr(t *testing.T, d *netutil.Dialer, address string) error {
	t.Helper()
	conn, err := d.DialContext(t.Context(), "tcp", address)
	require.Error(t, err, address)
	require.Nil(t, conn)
	return err
}

func ping(conn net.Conn) error {
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}
