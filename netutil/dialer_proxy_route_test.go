package netutil_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestNoProxyIgnoresTrailingDots(t *testing.T) {
	for _, noProxy := range []string{"a.test", "a.test.", "b.test., A.test. ,c.test", "a.test.:1", ".test."} {
		for _, target := range []string{"a.test:1", "a.test.:1"} {
			l := newLab(t, allowOnly("a.test"), withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: noProxy}))
			l.dns.Set("a.test", "10.0.0.1")
			require.Error(t, dialErr(t, l.Dialer, target))
			require.Equal(t, []string{"10.0.0.1:1"}, l.net.Attempts(), "%s with %s", target, noProxy)
		}
	}

	l := newLab(t, allowOnly("10.0.0.1"), withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: "*."}))
	require.Error(t, dialErr(t, l.Dialer, "10.0.0.1:1"))
	require.Equal(t, []string{proxyAddr}, l.net.Attempts(), `"*." is not "*"`)
}

func TestNoProxyMatchesEitherSpellingOfAService(t *testing.T) {
	p := policy(t, `posture: AllowlistOnly, allow: gnb.ran.svc, cluster: {domain: cluster.local}`)
	for noProxy, want := range map[string]string{".svc": "10.0.0.1:1", ".cluster.local": "10.0.0.1:1", "other.svc": proxyAddr} {
		for _, target := range []string{"gnb.ran.svc:1", "gnb.ran.svc.cluster.local.:1"} {
			l := newLab(t, p, withProxy(netutil.Proxy{URL: "squid.egress.svc:3128", NoProxy: noProxy}))
			l.dns.Set("gnb.ran.svc.cluster.local", "10.0.0.1")
			l.dns.Set("squid.egress.svc.cluster.local", "10.9.9.9")
			require.Error(t, dialErr(t, l.Dialer, target))
			require.Equal(t, []string{want}, l.net.Attempts(), "%s with %s", target, noProxy)
		}
	}
}

func TestSendNameMode(t *testing.T) {
	l := newLab(t, netutil.Policy{Posture: netutil.PublicOnly()}, withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxySendName}))
	l.dns.Set("a.example", "8.8.8.8", "8.8.4.4")
	l.dns.Set("mixed.example", "8.8.8.8", "10.0.0.1")
	asked := l.proxy(t, proxyAddr, established)

	conn := mustDial(t, l.Dialer, "A.example.:443")
	require.ErrorIs(t, dialErr(t, l.Dialer, "mixed.example:443"), netutil.ErrDenied, "the proxy might pick the refused answer")
	require.Equal(t, []string{"CONNECT a.example:443"}, asked())

	require.NoError(t, l.SetPolicy(policy(t, `posture: PublicOnly, deny: 8.8.4.4`)))
	require.ErrorIs(t, ping(conn), net.ErrClosed)
}

func TestProxyResolvesMode(t *testing.T) {
	const doc = `posture: PublicOnly, unlistedPorts: 443, deny: evil.example, allow: "gnb.svc 10.0.0.0/8"`
	l := newLab(t, policy(t, doc), withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxyResolves}))
	asked := l.proxy(t, proxyAddr, established)

	unlisted, listed := mustDial(t, l.Dialer, "a.example:443"), mustDial(t, l.Dialer, "gnb.svc:1")
	for _, target := range []string{"evil.example:443", "a.example:25", "169.254.169.254:443"} {
		require.ErrorIs(t, dialErr(t, l.Dialer, target), netutil.ErrDenied, target)
	}
	require.Equal(t, []string{"CONNECT a.example:443", "CONNECT gnb.svc:1"}, asked())
	require.Empty(t, l.dns.Lookups())

	require.NoError(t, l.SetPolicy(allowOnly("gnb.svc")))
	require.ErrorIs(t, ping(unlisted), net.ErrClosed)
	require.NoError(t, ping(listed))
}

func TestOurLocalAddressesAreNotTheProxys(t *testing.T) {
	p := policy(t, `posture: PublicOnly, allow: "127.0.0.1:8001 169.254.170.2:8001 10.0.0.1"`)
	for _, answer := range []string{"127.0.0.1", "169.254.170.2", "10.0.0.1"} {
		l := newLab(t, p, withProxy(netutil.Proxy{URL: proxyAddr, NoProxy: "10.0.0.0/24"}))
		l.dns.Set("tenant.example", answer)
		l.echo(t, answer+":8001")
		mustDial(t, l.Dialer, "tenant.example:8001")
		require.Equal(t, []string{answer + ":8001"}, l.net.Attempts())
	}

	l := newLab(t, p, withProxy(netutil.Proxy{URL: proxyAddr, Mode: netutil.InsecureProxySendName}))
	l.dns.Set("tenant.example", "127.0.0.1")
	require.ErrorContains(t, dialErr(t, l.Dialer, "tenant.example:8001"), "add it to NO_PROXY")
	require.Empty(t, l.net.Attempts())
}
