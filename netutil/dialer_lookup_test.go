package netutil_test

import (
	"context"
	"net"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/dnstest"
	"github.com/dialfence/dialfence/netutil"
)

func TestRebindingAgainstARealDNSServer(t *testing.T) {
	gnb := serveEcho(t, listen(t, "127.0.0.1:0"))
	_, port, err := net.SplitHostPort(gnb.addr)
	require.NoError(t, err)
	decoy := serveEcho(t, listen(t, "127.0.0.2:"+port))

	dns := startDNS(t)
	dns.Script("gnb.test", dnstest.Addrs("127.0.0.1"), dnstest.Addrs("127.0.0.2"), dnstest.Addrs("127.0.0.2", "127.0.0.1"), dnstest.Addrs("127.0.0.2"))
	d := newDialer(t, allowOnly("gnb.test. 127.0.0.1"), &netutil.Options{Resolver: dns.Resolver()})
	for i, permitted := range []bool{true, false, true, false} {
		if permitted {
			require.Equal(t, gnb.addr, mustDial(t, d, "gnb.test:"+port).RemoteAddr().String())
		} else {
			require.ErrorIs(t, dialErr(t, d, "gnb.test:"+port), netutil.ErrDenied)
		}
		require.Equal(t, i+1, dns.Lookups("gnb.test"))
	}

	// The control: a dialer without a guard does reach the decoy, and is the first to.
	conn, err := (&net.Dialer{Resolver: dns.Resolver()}).DialContext(t.Context(), "tcp", "gnb.test.:"+port)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, ping(conn))
	require.EqualValues(t, 1, decoy.accepted.Load())
}

func TestHostileDNS(t *testing.T) {
	var many dnstest.Reply
	for i := range 1000 {
		many.Addrs = append(many.Addrs, netip.AddrFrom4([4]byte{10, 0, byte(i / 250), byte(i%250 + 1)}))
	}
	for name, c := range map[string]struct {
		reply    dnstest.Reply
		timeout  time.Duration
		attempts int
	}{
		"stalls":        {dnstest.Reply{Stall: true}, 200 * time.Millisecond, 0},
		"fails":         {dnstest.Reply{Fail: true}, patience, 0},
		"truncates":     {dnstest.Reply{Truncate: true}, patience, 0},
		"has no answer": {dnstest.Reply{}, patience, 0},
		"1,000 answers": {many, patience, 64},
	} {
		t.Run(name, func(t *testing.T) {
			dns := startDNS(t)
			dns.Script("gnb.test", c.reply)
			l := newLab(t, allowOnly("gnb.test."), func(o *netutil.Options) { o.Resolver, o.Timeout = dns.Resolver(), c.timeout })
			err := dialErr(t, l.Dialer, "gnb.test:1")
			if c.reply.Stall {
				require.ErrorIs(t, err, context.DeadlineExceeded)
			} else {
				require.NotErrorIs(t, err, context.DeadlineExceeded)
			}
			require.Len(t, l.net.Attempts(), c.attempts)
			require.Less(t, len(err.Error()), 300)
			require.Less(t, dns.Lookups("gnb.test"), 20, "the resolver's own retries are few")
		})
	}
}

func TestTraceHooksDoNotSeeDNSSockets(t *testing.T) {
	server := serveEcho(t, listen(t, "127.0.0.1:0"))
	dns := startDNS(t)
	dns.Set("gnb.test", "127.0.0.1")
	d := newDialer(t, allowOnly("gnb.test. 127.0.0.1"), &netutil.Options{Resolver: dns.Resolver()})

	for _, traceDNS := range []bool{false, true} {
		events := make(chan string, 100)
		trace := &httptrace.ClientTrace{ConnectStart: func(network, addr string) { events <- network + " " + addr }}
		want := []string{"tcp " + server.addr}
		if traceDNS {
			trace.DNSStart = func(info httptrace.DNSStartInfo) { events <- info.Host }
			trace.DNSDone = func(info httptrace.DNSDoneInfo) { events <- info.Addrs[0].String() }
			want = append([]string{"gnb.test.", "127.0.0.1"}, want...)
		}
		conn, err := d.DialContext(httptrace.WithClientTrace(t.Context(), trace), "tcp", strings.Replace(server.addr, "127.0.0.1", "gnb.test", 1))
		require.NoError(t, err)
		conn.Close()
		var got []string
		for len(events) > 0 {
			got = append(got, <-events)
		}
		require.Equal(t, want, got)
	}
}

func TestAServiceIsLookedUpByItsFullName(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, allow: "*.mesh.svc", cluster: {domain: cluster.local, ranges: 240.240.0.0/16}`))
	l.dns.Set("tracing.mesh.svc.cluster.local", "240.240.0.1")
	l.echo(t, "240.240.0.1:1")
	for _, name := range []string{"tracing.mesh.svc", "tracing.mesh.svc.", "tracing.mesh.svc.cluster.local"} {
		mustDial(t, l.Dialer, name+":1")
	}
	require.Equal(t, slices.Repeat([]string{"tracing.mesh.svc.cluster.local."}, 3), l.dns.Lookups())
	require.Equal(t, "tracing.mesh.svc", l.observed()[0].Host)
}
