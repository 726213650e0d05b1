package netutil_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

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

func restrictPort(port uint16) func(netutil.Decision) error {
	return func(d netutil.Decision) error {
		if d.Addr.Port() == port {
			return errors.New("not that port")
		}
		return nil
	}
}

func refusePort(port uint16) func(*netutil.Options) {
	return func(o *netutil.Options) { o.Restrict = restrictPort(port) }
}

func TestWithHooksAddsToTheOptions(t *testing.T) {
	l := newLab(t, allowOnly("10.0.0.1"), refusePort(25))
	l.echo(t, "10.0.0.1:1")
	l.echo(t, "10.0.0.1:26")
	var seen []netutil.Decision
	d := l.WithHooks(restrictPort(26), func(_ context.Context, d netutil.Decision) { seen = append(seen, d) }).WithHooks(nil, nil).Scope("a")

	mustDial(t, d, "10.0.0.1:1")
	require.ErrorIs(t, dialErr(t, d, "10.0.0.1:25"), netutil.ErrDenied)
	require.ErrorIs(t, dialErr(t, d, "10.0.0.1:26"), netutil.ErrDenied)
	mustDial(t, l.Dialer, "10.0.0.1:26")
	require.NoError(t, l.SetPolicy(netutil.Policy{}))

	require.Equal(t, []string{"address_listed", "restricted", "restricted", "class"}, reasonsOf(seen))
	require.True(t, seen[3].Revoked)
	require.Len(t, l.observed(), 6)
}
