package netutil_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestCheckURLSeesTheScope(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, scopes: {a: "gnb.svc:443"}`))
	require.NoError(t, l.Scope("a").CheckURL(t.Context(), "wss://gnb.svc/x"))
	require.ErrorIs(t, l.Scope("a").CheckURL(t.Context(), "ws://gnb.svc/x"), netutil.ErrDenied)
	require.ErrorIs(t, l.Scope("b").CheckURL(t.Context(), "wss://gnb.svc/x"), netutil.ErrDenied)
	require.ErrorIs(t, l.Scope("a").CheckURL(t.Context(), "wss://u@gnb.svc/x"), netutil.ErrInvalidTarget)
	require.Len(t, l.observed(), 2)
}

func TestCheckAnyURL(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, scopes: {a: "git.example:22 registry.example:443"}`))
	a, withUser := l.Scope("a"), &netutil.URLOptions{AllowUserInfo: true}
	require.NoError(t, a.CheckAnyURL(t.Context(), "oci://registry.example/team/app", nil))
	require.NoError(t, a.CheckAnyURL(t.Context(), "ssh://git@git.example/repo", withUser))
	require.ErrorIs(t, a.CheckAnyURL(t.Context(), "ssh://git@git.example/repo", nil), netutil.ErrInvalidTarget)
	require.ErrorIs(t, a.CheckAnyURL(t.Context(), "amqp://git.example", nil), netutil.ErrDenied)
	require.ErrorIs(t, l.CheckAnyURL(t.Context(), "oci://registry.example", nil), netutil.ErrDenied)
	require.ErrorIs(t, a.CheckURL(t.Context(), "oci://registry.example"), netutil.ErrInvalidTarget)
}

func TestDecideAndCheckAddr(t *testing.T) {
	l := newLab(t, policy(t, `posture: AllowlistOnly, scopes: {a: gnb.svc}`), refusePort(25))
	for _, c := range []struct {
		scope, host string
		addr        netip.AddrPort
		reason      string
	}{
		{"a", "GNB.svc.", addrPort("10.0.0.1:1"), "name_listed"},
		{"a", "gnb.svc", addrPort("10.0.0.1:25"), "restricted"},
		{"a", "gnb.svc", addrPort("169.254.169.254:1"), "metadata"},
		{"a", "gnb.svc", netip.AddrPortFrom(netip.Addr{}, 1), "invalid"},
		{"a", "gnb.svc:1", addrPort("10.0.0.1:1"), "invalid"},
		{"b", "", addrPort("10.0.0.1:1"), "class"},
	} {
		before := len(l.observed())
		decision := l.Scope(c.scope).Decide(c.host, c.addr)
		require.Equal(t, c.reason, decision.Reason.String())
		require.Len(t, l.observed(), before)

		err := l.Scope(c.scope).CheckAddr(t.Context(), c.host, c.addr)
		if decision.Allowed {
			require.NoError(t, err)
			continue
		}
		var denied *netutil.DeniedError
		require.ErrorAs(t, err, &denied)
		require.Equal(t, decision, denied.Decision)
		require.Len(t, l.observed(), before+1)
	}
	require.Empty(t, l.dns.Lookups())
	require.False(t, new(netutil.Dialer).Decide("", addrPort("8.8.8.8:443")).Allowed)
}
