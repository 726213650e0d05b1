package netutil_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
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

func TestExplainReportsWhatADialWould(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc gone.svc"), refusePort(25))
	l.dns.Set("gnb.svc", "169.254.169.254", "10.0.0.1")
	l.echo(t, "10.0.0.1:1")
	for target, want := range map[string][]string{
		"gnb.svc:1":   {"metadata", "name_listed"},
		"gnb.svc:25":  {"metadata", "restricted"},
		"other.svc:1": {"name_not_listed"},
		"gone.svc:1":  nil,
		"127.1:1":     nil,
	} {
		observed, attempts := len(l.observed()), len(l.net.Attempts())
		decisions, explainErr := l.Explain(t.Context(), "tcp", target)
		require.Equal(t, want, reasonsOf(decisions), target)
		require.Len(t, l.observed(), observed)
		require.Len(t, l.net.Attempts(), attempts)

		conn, err := l.DialContext(t.Context(), "tcp", target)
		if err == nil {
			conn.Close()
		}
		require.Equal(t, fmt.Sprint(err), fmt.Sprint(explainErr))
		require.Equal(t, want, reasonsOf(l.observed()[observed:]))
	}
}

func TestResolveIgnoresTheProxyMode(t *testing.T) {
	l := newLab(t, allowOnly("gnb.svc"), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}))
	l.dns.Set("gnb.svc", "169.254.169.254", "10.0.0.1")
	addrs, err := l.Resolve(t.Context(), "tcp", "gnb.svc:1")
	require.NoError(t, err)
	require.Equal(t, []netip.AddrPort{addrPort("10.0.0.1:1")}, addrs)

	decisions, err := l.Explain(t.Context(), "tcp", "gnb.svc:1")
	require.NoError(t, err)
	require.Equal(t, []string{"unresolved"}, reasonsOf(decisions))
}

func TestTLSDialFunc(t *testing.T) {
	s := newSite(t, allowOnly("a.test c.test"))
	s.dns.Set("c.test", "10.0.0.1")
	dial := s.TLSDialFunc(s.ca.ClientConfig())
	conn, err := dial(t.Context(), "tcp", "A.test.:443")
	require.NoError(t, err)
	require.Equal(t, "a.test", conn.(*tls.Conn).ConnectionState().ServerName)
	conn.Close()

	_, err = dial(t.Context(), "tcp", "b.test:443")
	require.ErrorIs(t, err, netutil.ErrDenied)
	var badCertificate *tls.CertificateVerificationError
	_, err = dial(t.Context(), "tcp", "c.test:443")
	require.ErrorAs(t, err, &badCertificate)
	_, err = s.TLSDialFunc(nil)(t.Context(), "tcp", "a.test:443")
	require.ErrorAs(t, err, &badCertificate)
	eventually(t, func() bool { return s.conns.Load() == 0 })
}
