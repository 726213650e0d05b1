package netutil_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/denycode"
	"github.com/dialfence/dialfence/netutil"
)

func redactErrors(o *netutil.Options) { o.RedactErrors = true }

// requireRedacted checks that err has only the message for reason, and keeps its cause.
func requireRedacted(t *testing.T, err error, reason string) {
	t.Helper()
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	outcome := denycode.Describe(err)
	require.Equal(t, reason, outcome.Reason, netutil.Unredact(err))
	require.EqualError(t, err, outcome.Message)
	require.Equal(t, reason == denycode.ReasonDestinationNotAllowed, errors.Is(err, netutil.ErrDenied))
	require.NotContains(t, netutil.Unredact(err).Error(), outcome.Message)
}

func TestRedactedErrorsOfChecksAndDials(t *testing.T) {
	s := newSite(t, policy(t, `posture: PublicOnly, allow: "a.test gone.test"`), redactErrors)
	s.dns.Fail("slow.test", &net.DNSError{Err: "i/o timeout", IsTimeout: true, IsTemporary: true})
	c := s.client(t, s.Dialer, netutil.ClientOptions{})
	for target, reason := range map[string]string{
		"127.1:1":        denycode.ReasonInvalidDestination,
		"10.0.0.1:1":     denycode.ReasonDestinationNotAllowed,
		"b.test:1":       denycode.ReasonDestinationNotAllowed,
		"missing.test:1": denycode.ReasonDestinationNotAllowed,
		"slow.test:1":    denycode.ReasonDestinationNotAllowed,
		"gone.test:1":    denycode.ReasonUnreachable,
		"a.test:1":       denycode.ReasonUnreachable,
	} {
		for _, err := range []error{
			dialErr(t, s.Dialer, target),
			errorOf(s.TLSDialFunc(nil)(t.Context(), "tcp", target)),
			errorOf(get(c, "http://"+target)),
			errorOf(get(clientOf(t, s.Transport(nil)), "https://"+strings.Replace(target, "127.1", "[::1%25lo]", 1))),
		} {
			requireRedacted(t, err, reason)
			var netErr net.Error
			require.ErrorAs(t, err, &netErr)
			require.False(t, netErr.Timeout(), target)
		}
	}

	ctx, private := t.Context(), addrPort("10.0.0.1:1")
	for _, err := range []error{
		s.Check(ctx, "10.0.0.1:1"), s.CheckURL(ctx, "http://10.0.0.1"), s.CheckAnyURL(ctx, "oci://10.0.0.1", nil), s.CheckAddr(ctx, "", private),
		errorOf(s.Resolve(ctx, "tcp", "b.test:1")), errorOf(s.Explain(ctx, "tcp", "b.test:1")), errorOf(s.DialAddrs(ctx, "tcp", "", []netip.AddrPort{private})),
	} {
		requireRedacted(t, err, denycode.ReasonDestinationNotAllowed)
		var denied *netutil.DeniedError
		require.ErrorAs(t, err, &denied)
		require.Contains(t, denied.Error(), "10.0.0.1")
	}
	var notFound *net.DNSError
	require.ErrorAs(t, dialErr(t, s.Dialer, "missing.test:1"), &notFound)
	requireRedacted(t, errorOf(s.Via("ftp://proxy", nil)), denycode.ReasonInvalidDestination)
	require.NoError(t, s.Check(ctx, "a.test:1"))
}

func TestRedactedErrorsOfAConnection(t *testing.T) {
	server := serveEcho(t, listen(t, "127.0.0.1:0"))
	d := newDialer(t, allowOnly(server.addr), &netutil.Options{RedactErrors: true})
	conn := mustDial(t, d, server.addr)

	require.NoError(t, conn.SetReadDeadline(time.Unix(1, 0)))
	_, err := conn.Read(make([]byte, 1))
	requireRedacted(t, err, denycode.ReasonConnectionFailed)
	require.True(t, os.IsTimeout(err))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	require.NoError(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	_, err = conn.Read(make([]byte, 1))
	require.Same(t, io.EOF, err)
	requireRedacted(t, netutil.MarkRejected(conn, errors.New("wrong password")), denycode.ReasonHandshakeRejected)

	require.NoError(t, d.SetPolicy(netutil.Policy{}))
	requireRedacted(t, ping(conn), denycode.ReasonDestinationNotAllowed)
	requireRedacted(t, conn.Close(), denycode.ReasonDestinationNotAllowed)
}

func TestRedactedErrorsOfAClient(t *testing.T) {
	s := newSite(t, allowOnly("*.test"), redactErrors)
	s.dns.Set("c.test", "10.0.0.1")
	c := s.client(t, s.Dialer, netutil.ClientOptions{MaxResponseBytes: 10})
	for url, reason := range map[string]string{
		"https://c.test":                   denycode.ReasonUnreachable,
		"https://a.test:80":                denycode.ReasonUnreachable,
		"http://a.test/hops/11":            denycode.ReasonConnectionFailed,
		"http://a.test/gzip/11":            denycode.ReasonConnectionFailed,
		"http://a.test/to?http://%zz":      denycode.ReasonConnectionFailed,
		"http://a.test/to?http://10.0.0.1": denycode.ReasonDestinationNotAllowed,
		"ftp://a.test":                     denycode.ReasonInvalidDestination,
	} {
		requireRedacted(t, errorOf(get(c, url)), reason)
	}
}

func TestRedactIsOffByDefault(t *testing.T) {
	err := errors.New("dial tcp 10.0.0.1:1")
	require.Same(t, err, newLab(t, netutil.Policy{}).Redact(err))
	require.Same(t, err, netutil.Unredact(err))
	require.Same(t, err, netutil.Unredact(newLab(t, netutil.Policy{}, redactErrors).Redact(err)))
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

func TestCopyingFromARevokedConnection(t *testing.T) {
	server := serveEcho(t, listen(t, "127.0.0.1:0"))
	d := newDialer(t, allowOnly(server.addr), nil)
	conn := mustDial(t, d, server.addr)
	require.NoError(t, d.SetPolicy(netutil.Policy{}))
	_, err := io.Copy(io.Discard, conn)
	require.ErrorIs(t, err, netutil.ErrDenied)
}

// errorOf returns the last result of a call, which is an error.
func errorOf(results ...any) error {
	err, _ := results[len(results)-1].(error)
	return err
}

func TestEveryReadAndWriteOfARevokedConnectionIsDenied(t *testing.T) {
	tcpServer := serveEcho(t, listen(t, "127.0.0.1:0"))
	udpServer, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer udpServer.Close()
	d := newDialer(t, allowOnly("127.0.0.1"), nil)
	tcp := mustDial(t, d, tcpServer.addr)
	udp, err := d.DialContext(t.Context(), "udp", udpServer.LocalAddr().String())
	require.NoError(t, err)
	defer udp.Close()
	raw, err := tcp.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, d.SetPolicy(netutil.Policy{}))

	p := make([]byte, 1)
	errs := map[string]error{
		"net.Buffers":  errorOf((&net.Buffers{p, p}).WriteTo(tcp)),
		"TCP ReadFrom": errorOf(tcp.(io.ReaderFrom).ReadFrom(bytes.NewReader(p))),
		"CloseWrite":   tcp.(interface{ CloseWrite() error }).CloseWrite(),
		"SetDeadline":  tcp.SetDeadline(time.Time{}),
		"raw Read":     raw.Read(func(uintptr) bool { return true }),
		"raw Write":    raw.Write(func(uintptr) bool { return true }),
	}
	for method := range reflect.TypeFor[*net.UDPConn]().Methods() {
		if !strings.HasPrefix(method.Name, "Read") && !strings.HasPrefix(method.Name, "Write") {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(p)}
		for i := 2; i < method.Type.NumIn(); i++ {
			args = append(args, reflect.Zero(method.Type.In(i)))
		}
		results := reflect.ValueOf(udp).MethodByName(method.Name).Call(args)
		errs["UDP "+method.Name] = errorOf(results[len(results)-1].Interface())
	}
	require.Contains(t, errs, "UDP ReadMsgUDP")
	for name, err := range errs {
		require.ErrorIs(t, err, netutil.ErrDenied, name)
		require.ErrorIs(t, err, net.ErrClosed, name)
	}
	for method := range reflect.TypeFor[*net.TCPConn]().Methods() {
		require.True(t, reflect.ValueOf(tcp).MethodByName(method.Name).IsValid(), method.Name)
	}
}

func TestBuffersStayOneDatagram(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	conn, err := newDialer(t, allowOnly("127.0.0.1"), nil).DialContext(t.Context(), "udp", server.LocalAddr().String())
	require.NoError(t, err)
	defer conn.Close()
	_, err = (&net.Buffers{[]byte("a"), []byte("b")}).WriteTo(conn)
	require.NoError(t, err)
	n, _, err := server.ReadFrom(make([]byte, 9))
	require.NoError(t, err)
	require.Equal(t, 2, n)
}

func TestDestinations(t *testing.T) {
	first, second := netutil.Destination{Host: "a.test", Addr: addrPort("10.0.0.1:443")}, netutil.Destination{Host: "a.test", Addr: addrPort("10.0.0.2:443")}
	for mode, want := range map[netutil.ProxyMode][]netutil.Destination{
		netutil.ProxyByAddress:        {first},
		netutil.InsecureProxySendName: {first, second},
		netutil.InsecureProxyResolves: {{Host: "a.test", Addr: netip.AddrPortFrom(netip.Addr{}, 443)}},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, policy(t, `posture: AllowlistOnly, scopes: {a: a.test}`), withProxy(netutil.Proxy{URL: proxyAddr, Mode: mode}))
			l.dns.Set("a.test", "10.0.0.1", "10.0.0.2")
			l.proxy(t, proxyAddr, established)
			got := netutil.Destinations(tls.Client(mustDial(t, l.Scope("a"), "A.test.:443"), nil))
			require.Equal(t, want, got)
			require.NoError(t, l.Scope("a").CheckAddr(t.Context(), got[0].Host, got[0].Addr))
			require.ErrorIs(t, l.Scope("b").CheckAddr(t.Context(), got[0].Host, got[0].Addr), netutil.ErrDenied)
		})
	}
	require.Nil(t, netutil.Destinations(nil))
}

func TestMarkedErrorsTellOnlyOfListedDestinations(t *testing.T) {
	l := newLab(t, policy(t, `posture: Unrestricted, allow: 10.0.0.1`))
	l.echo(t, "10.0.0.1:1")
	l.echo(t, "10.0.0.2:1")
	listed, unlisted := mustDial(t, l.Dialer, "10.0.0.1:1"), mustDial(t, l.Dialer, "10.0.0.2:1")
	cause := errors.New("wrong password")
	reasons := func(conn net.Conn) []string {
		return []string{denycode.Describe(netutil.MarkUnreachable(conn, cause)).Reason, denycode.Describe(netutil.MarkRejected(conn, cause)).Reason}
	}

	require.Equal(t, []string{"Unreachable", "HandshakeRejected"}, reasons(tls.Client(listed, nil)))
	for _, conn := range []net.Conn{unlisted, nil, &net.TCPConn{}} {
		require.Equal(t, []string{"ConnectionFailed", "ConnectionFailed"}, reasons(conn))
	}
	require.ErrorIs(t, netutil.MarkRejected(listed, cause), cause)
	require.EqualError(t, netutil.MarkRejected(listed, cause), "wrong password")
	require.NoError(t, netutil.MarkRejected(listed, nil))

	require.NoError(t, l.SetPolicy(netutil.Policy{}))
	require.Equal(t, []string{"DestinationNotAllowed", "DestinationNotAllowed"}, reasons(listed))
}
