package netutil_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestAdaptersCheckAsDialContextDoes(t *testing.T) {
	l := newLab(t, allowOnly("db.test:1"))
	l.dns.Set("db.test", "10.0.0.1")
	l.echo(t, "10.0.0.1:1")
	for _, dial := range []func(string) (net.Conn, error){
		func(address string) (net.Conn, error) { return l.Dial("tcp", address) },
		func(address string) (net.Conn, error) { return l.DialTCP(t.Context(), address) },
		func(address string) (net.Conn, error) { return l.DialByName(t.Context(), "tcp", address) },
	} {
		_, err := dial("10.0.0.1:1")
		require.ErrorIs(t, err, netutil.ErrDenied)
		conn, err := dial("db.test:1")
		require.NoError(t, err)
		require.NoError(t, ping(conn))
		require.Equal(t, "db.test", netutil.Destinations(conn)[0].Host)
		conn.Close()
	}

	conn, err := l.DialByName(t.Context(), "tcp", "db.test:1")
	require.NoError(t, err)
	defer conn.Close()
	mustDial(t, l.Dialer, conn.RemoteAddr().String())
}

func TestStopOnRefusal(t *testing.T) {
	check := netutil.StopOnRefusal(func(context.Context, *http.Response, error) (bool, error) { return true, nil }) //nolint:bodyclose // it makes no request
	retry, err := check(t.Context(), nil, netutil.ErrDenied)
	require.False(t, retry)
	require.ErrorIs(t, err, netutil.ErrDenied)
	retry, err = check(t.Context(), nil, io.EOF)
	require.True(t, retry)
	require.NoError(t, err)
}
