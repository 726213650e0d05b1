package netutil_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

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
