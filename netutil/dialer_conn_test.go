package netutil_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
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
