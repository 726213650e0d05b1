package netutil_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestRefusedTargetsCauseNoLookupAndNoConnection(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc:8001 127.0.0.1:8001"))
	for _, target := range []string{"other.svc:8001", "gnb.svc:22", "127.0.0.1:22", "127.0.0.2:8001", "localhost:8001", "0.0.0.0:8001", "[::]:8001"} {
		require.ErrorIs(t, dialErr(t, l.Dialer, target), netutil.ErrDenied, target)
	}
	for _, target := range []string{"", ":8001", "gnb.svc", "127.1:8001", "2130706433:8001", "0x7f.1:8001", "[127.0.0.1]:8001", "gnb.svc:08001", "gnb.svc:http"} {
		require.ErrorIs(t, dialErr(t, l.Dialer, target), netutil.ErrInvalidTarget, target)
	}
	for _, network := range []string{"", "unix", "ip", "ip4:icmp", "TCP", "tcp6"} {
		_, err := l.DialContext(t.Context(), network, "127.0.0.1:8001")
		require.ErrorIs(t, err, netutil.ErrInvalidTarget, network)
	}
	require.Empty(t, l.dns.Lookups())
	require.Empty(t, l.net.Attempts())
}

func TestADialerNotMadeByNewDialerRefuses(t *testing.T) {
	for _, d := range []*netutil.Dialer{nil, {}} {
		require.ErrorContains(t, dialErr(t, d, "127.0.0.1:0"), "NewDialer")
		require.ErrorContains(t, d.CheckURL(t.Context(), "http://a.test"), "NewDialer")
	}
	var d netutil.Dialer
	require.ErrorContains(t, d.SetPolicy(netutil.Policy{}), "NewDialer")
	require.ErrorContains(t, d.SetCandidate(nil), "NewDialer")
	require.Zero(t, d.Policy())
	_, err := d.Transport(nil).DialContext(t.Context(), "tcp", "127.0.0.1:0")
	require.ErrorContains(t, err, "NewDialer")

	var s netutil.ScopedPolicy
	require.False(t, s.Decide("", addrPort("8.8.8.8:443")).Allowed)
	require.ErrorIs(t, s.Check("8.8.8.8:443"), netutil.ErrDenied)
	require.ErrorIs(t, s.CheckURL("https://a.test"), netutil.ErrDenied)
}

func TestCheckURLSeesTheScope(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, scopes: {a: "gnb.svc:443"}`))
	require.NoError(t, l.Scope("a").CheckURL(t.Context(), "wss://gnb.svc/x"))
	require.ErrorIs(t, l.Scope("a").CheckURL(t.Context(), "ws://gnb.svc/x"), netutil.ErrDenied)
	require.ErrorIs(t, l.Scope("b").CheckURL(t.Context(), "wss://gnb.svc/x"), netutil.ErrDenied)
	require.ErrorIs(t, l.Scope("a").CheckURL(t.Context(), "wss://u@gnb.svc/x"), netutil.ErrInvalidTarget)
	require.Len(t, l.observed(), 2)
}

func TestRefusedAnswersAreSkipped(t *testing.T) {
	l := newLab(t, netutil.Policy{Posture: netutil.PublicOnly()})
	l.dns.Set("a.example", "169.254.169.254", "::ffff:8.8.8.8", "10.0.0.1", "8.8.8.8", "2606:4700::1%eth0", "0.0.0.0")
	l.echo(t, "[2606:4700::1]:443")

	for network, want := range map[string][]netip.AddrPort{
		"tcp":  {addrPort("8.8.8.8:443"), addrPort("[2606:4700::1]:443")},
		"udp4": {addrPort("8.8.8.8:443")},
		"tcp6": {addrPort("[2606:4700::1]:443")},
	} {
		got, err := l.Resolve(t.Context(), network, "a.example:443")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	require.Empty(t, l.net.Attempts())

	mustDial(t, l.Dialer, "a.example:443")
	require.ElementsMatch(t, []string{"8.8.8.8:443", "[2606:4700::1]:443"}, l.net.Attempts())
}

func TestAListedNameResolvesAsItsEntrySpellsIt(t *testing.T) {
	l := newLab(t, policy(t, `posture: PublicOnly, allow: "plain.svc dotted.example. *.w.example.", scopes: {a: granted.example.}`))
	for _, target := range []string{"PLAIN.svc.:1", "dotted.example:1", "x.w.example:1", "granted.example:1", "other.example:1", "other.example.:1", "Bücher.example:1"} {
		_, notFound := errors.AsType[*net.DNSError](dialErr(t, l.Scope("a"), target))
		require.True(t, notFound)
	}
	require.Equal(t, []string{"plain.svc", "dotted.example.", "x.w.example.", "granted.example.", "other.example", "other.example.", "xn--bcher-kva.example"}, l.dns.Lookups())
}

func TestDialAddrs(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc:8001 10.0.0.9"))
	l.echo(t, "10.0.0.1:8001")
	addrs := []netip.AddrPort{addrPort("169.254.169.254:8001"), addrPort("10.0.0.1:22"), {}, addrPort("[::ffff:10.0.0.1]:8001")}

	conn, err := l.DialAddrs(t.Context(), "tcp", "GNB.svc.", addrs)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	for host, want := range map[string]error{"": netutil.ErrDenied, "other.svc": netutil.ErrDenied, "10.0.0.9": netutil.ErrDenied, "gnb.svc:8001": netutil.ErrInvalidTarget} {
		_, err = l.DialAddrs(t.Context(), "tcp", host, addrs)
		require.ErrorIs(t, err, want, host)
	}
	before := len(l.observed())
	_, err = l.DialAddrs(t.Context(), "tcp", "gnb.svc", nil)
	require.ErrorIs(t, err, netutil.ErrDenied)
	require.ErrorContains(t, err, `"gnb.svc": there is no address`)
	require.Len(t, l.observed(), before+1)
	_, err = l.DialAddrs(t.Context(), "unix", "gnb.svc", addrs)
	require.ErrorIs(t, err, netutil.ErrInvalidTarget)

	require.Equal(t, []string{"10.0.0.1:8001"}, l.net.Attempts())
	require.Empty(t, l.dns.Lookups())
}

func TestRestrictCanOnlyRefuse(t *testing.T) {
	errOurs := errors.New("not on Sundays")
	var asked []string
	l := newLab(t, netutil.Policy{Posture: netutil.PublicOnly()}, func(o *netutil.Options) {
		o.Restrict = func(d netutil.Decision) error {
			if asked = append(asked, d.Addr.String()); d.Addr.Port() == 25 {
				return errOurs
			}
			return nil
		}
	})
	l.echo(t, "8.8.8.8:443")
	mustDial(t, l.Dialer, "8.8.8.8:443")
	require.ErrorIs(t, dialErr(t, l.Dialer, "10.0.0.1:443"), netutil.ErrDenied)
	err := dialErr(t, l.Dialer, "8.8.8.8:25")
	require.ErrorIs(t, err, netutil.ErrDenied)
	require.ErrorIs(t, err, errOurs)

	require.Equal(t, []string{"8.8.8.8:443", "8.8.8.8:25"}, asked)
	require.Equal(t, []string{"8.8.8.8:443"}, l.net.Attempts())
	require.Equal(t, []string{"posture", "class", "restricted"}, reasonsOf(l.observed()))
	require.ErrorIs(t, l.Check(t.Context(), "8.8.8.8:25"), errOurs)
}

func reasonsOf(decisions []netutil.Decision) (reasons []string) {
	for _, d := range decisions {
		reasons = append(reasons, d.Reason.String())
	}
	return reasons
}

func TestObserveGetsEveryDecision(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc"))
	l.dns.Set("gnb.svc", "127.0.0.1", "10.0.0.1")
	l.echo(t, "10.0.0.1:1")
	mustDial(t, l.Dialer, "gnb.svc:1")
	require.ErrorIs(t, dialErr(t, l.Dialer, "other.svc:1"), netutil.ErrDenied)
	require.ErrorIs(t, l.Check(t.Context(), "10.0.0.1:1"), netutil.ErrDenied)
	require.NoError(t, l.Check(t.Context(), "gnb.svc:1"))
	require.Equal(t, []string{"class", "name_listed", "name_not_listed", "class"}, reasonsOf(l.observed()))
}

func TestErrorsAreLikeThoseOfPackageNet(t *testing.T) {
	l := newLab(t, allowOnly("10.0.0.1"))
	err := dialErr(t, l.Dialer, "10.0.0.1:1")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	require.NotErrorIs(t, err, netutil.ErrDenied)
	require.Implements(t, (*net.Error)(nil), err)

	l = newLab(t, allowOnly("10.0.0.1"), func(o *netutil.Options) {
		o.Connect = func(context.Context, string, string) (net.Conn, error) { return nil, nil }
	})
	require.ErrorContains(t, dialErr(t, l.Dialer, "10.0.0.1:1"), "neither a connection nor an error")
}

func TestTCPConnKeepsItsMethods(t *testing.T) {
	server := serveEcho(t, listen(t, "127.0.0.1:0"))
	type wrapped struct{ *net.TCPConn }
	for _, opts := range []*netutil.Options{nil, {Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		tcp, _ := conn.(*net.TCPConn)
		return wrapped{tcp}, err
	}}} {
		conn := mustDial(t, newDialer(t, allowOnly(server.addr), opts), server.addr)
		_, err := conn.(syscall.Conn).SyscallConn()
		require.NoError(t, err)
		if opts == nil {
			require.NoError(t, conn.(interface{ SetNoDelay(bool) error }).SetNoDelay(false))
			require.Implements(t, (*io.ReaderFrom)(nil), conn)
		}

		_, err = io.WriteString(conn, "last words")
		require.NoError(t, err)
		require.NoError(t, conn.(interface{ CloseWrite() error }).CloseWrite())
		echoed, err := io.ReadAll(conn)
		require.NoError(t, err)
		require.Equal(t, "last words", string(echoed))
	}
}

func TestUDP(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	d := newDialer(t, allowOnly(server.LocalAddr().String()), nil)
	conn, err := d.DialContext(t.Context(), "udp", server.LocalAddr().String())
	require.NoError(t, err)
	require.Implements(t, (*net.PacketConn)(nil), conn)

	_, err = conn.Write([]byte("x"))
	require.NoError(t, err)
	n, _, err := server.ReadFrom(make([]byte, 9))
	require.NoError(t, err)
	require.Equal(t, 1, n)

	require.NoError(t, d.SetPolicy(netutil.Policy{}))
	_, err = conn.Write([]byte("x"))
	require.ErrorIs(t, err, net.ErrClosed)
}
