package egressproxy_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

func TestEarlyBytesAndHalfClosePassIntact(t *testing.T) {
	// This target answers only after the client's end of stream.
	target := serveTCP(t, func(conn *net.TCPConn) {
		data, _ := io.ReadAll(conn)
		_, _ = conn.Write(data)
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	for _, size := range []int{0, 1, 5000, 32 << 10, 8 << 20} {
		data := make([]byte, size)
		rand.Read(data)
		c := p.send(t, connect(named("listed.test", target), "")+string(data))
		require.NoError(t, c.CloseWrite())
		require.Equal(t, http.StatusOK, c.reply(t).Status)
		got, err := io.ReadAll(c.reader)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, got), "sent %d bytes and got %d others", size, len(got))
	}
	p.awaitConns(t, 0)
}

func TestTheTargetMaySpeakAndHalfCloseFirst(t *testing.T) {
	received := make(chan []byte, 1)
	target := serveTCP(t, func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, "banner")
		_ = conn.CloseWrite()
		data, _ := io.ReadAll(conn)
		received <- data
	})
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{}), egressproxy.Options{})
	c := p.tunnel(t, named("listed.test", target))
	banner, err := io.ReadAll(c.reader)
	require.NoError(t, err)
	require.Equal(t, "banner", string(banner))
	_, err = io.WriteString(c, "still open")
	require.NoError(t, err)
	c.Close()
	require.Equal(t, "still open", string(<-received))
}

func TestAReloadClosesTheTunnelsThatItRefuses(t *testing.T) {
	echoing := serveTCP(t, echo)
	halfClosed := serveTCP(t, func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		echo(conn)
	})
	dialer := newDialer(t, allow("listed.test, decoy.test"), netutil.Options{})
	p := startProxy(t, dialer, egressproxy.Options{})
	kept, refused := p.tunnel(t, named("listed.test", echoing)), p.tunnel(t, named("decoy.test", echoing))
	p.tunnel(t, named("decoy.test", halfClosed)).requireClosed(t) // from now on nothing reads from this target

	require.NoError(t, dialer.SetPolicy(allow("listed.test")))
	refused.requireClosed(t)
	kept.requireEcho(t)
	p.awaitConns(t, 1)
	event := p.lastEvent()
	require.Equal(t, egressproxy.ResultRevoked, event.Result)
	require.Equal(t, "decoy.test", event.Decisions[0].Host)
}

func TestMaxConnsPerScope(t *testing.T) {
	origin, target := startOrigin(t, hello), serveTCP(t, echo)
	p := startProxy(t, newDialer(t, allow("listed.test"), netutil.Options{MaxConnsPerScope: 1}), egressproxy.Options{})
	c := p.send(t, forward(named("listed.test", origin.Listener), ""))
	require.Equal(t, "hello", c.reply(t).Body)

	p.tunnel(t, named("listed.test", target)).requireEcho(t) // the idle connection to origin made room
	for _, request := range requestKinds {
		require.Equal(t, http.StatusBadGateway, p.send(t, request(named("listed.test", origin.Listener), "")).reply(t).Status)
		require.ErrorIs(t, p.lastEvent().Err, netutil.ErrTooManyConns)
	}
}
