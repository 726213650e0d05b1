package netpol_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func TestProxy(t *testing.T) {
	const proxy = "10.2.0.1/32 on TCP/3128"
	for _, tt := range []struct{ url, noProxy, allow, want string }{
		{"http://user:secret@10.2.0.1:3128", "", "a.test, *.b.test", proxy},
		{"socks5://[fd00::1]", "", "", "fd00::1/128 on TCP/1080"},
		// A proxy on loopback shares the pod, so the NetworkPolicy confines it too.
		{"localhost:3128", "", "a.test", "lacks [a.test]"},
		{"127.0.0.1:3128", "", "a.test", "lacks [a.test]"},
		{"127.0.0.1:3128", "", "", ""},
		{"gnb.ran.svc:8001", "", "", "ran/app=gnb on TCP/control"},
		{"10.96.0.7:9090", "", "", "ran/app=gnb on TCP/9090"},
		{"https://proxy.test", "", "", "lacks [proxy.test:443]"},
		{"10.96.0.99:3128", "", "", "lacks [10.96.0.99:3128]"},

		{"10.2.0.1:3128", "test, 127.0.0.1, 169.254.169.254", "a.test, a.example", "lacks [a.test]"},
		{"10.2.0.1:3128", ".a.test", "a.test, b.a.test", "lacks [b.a.test]"},
		{"10.2.0.1:3128", "c.b.test:443", "*.b.test:80, *.b.test:443", "lacks [*.b.test:443]"},
		{"10.2.0.1:3128", "x, *", "a.test", "lacks [a.test]"},
	} {
		// Deny does not apply to the proxy, here as in the Dialer.
		e := netpol.Egress{Policy: allowlistOnly(tt.allow, "10.2.0.1, gnb.ran.svc", ""), Proxy: &netutil.Proxy{URL: tt.url, NoProxy: tt.noProxy}}
		require.Equal(t, tt.want, compileSummary(t, clusterOptions(), e), "%+v", tt)
	}

	_, err := netpol.Compile(baseOptions(), netpol.Egress{Proxy: &netutil.Proxy{URL: "ftp://user:secret@10.2.0.1"}})
	require.ErrorContains(t, err, "scheme")
	require.NotContains(t, err.Error(), "secret")
}

func TestANameThatResolvesPastTheProxy(t *testing.T) {
	const proxy = "10.2.0.1/32 on TCP/3128"
	for _, tt := range []struct{ noProxy, allow, within, want string }{
		{"10.1.0.0/16", "a.test:80", "", "lacks [a.test:80]"},
		{"10.1.0.1:443", "a.test:80, b.test:443", "", "lacks [b.test:443]"},
		{"10.96.0.0/12", "gnb.ran.svc:8001", "", proxy + " | ran/app=gnb on TCP/control"},
		{"10.96.0.0/12", "cu.ran.svc:8001", "10.96.0.0/12", "lacks [10.96.0.0/12 cu.ran.svc:8001]"},
		{"", "cu.ran.svc:8001", "10.96.0.0/12", proxy},

		// Only the part of NamesWithin that is dialed directly is opened.
		{"10.1.2.3/16", "a.test:80", "10.0.0.0/8", proxy + " | 10.1.0.0/16 on TCP/80"},
		{"[fd00::1]:80, fd00::2", "a.test:80-81", "fd00::/64", proxy + " | fd00::2/128 on TCP/80-81 | fd00::1/128 on TCP/80"},
		{"192.168.0.0/16", "a.test:80", "10.0.0.0/8", proxy},
		{"", "a.test:80", "10.0.0.0/8, 169.254.20.10", proxy + " | 169.254.20.10/32 on TCP/80"},
	} {
		e := netpol.Egress{Policy: allowlistOnly(tt.allow, "", tt.within), Proxy: &netutil.Proxy{URL: "10.2.0.1:3128", NoProxy: tt.noProxy}}
		require.Equal(t, tt.want, compileSummary(t, clusterOptions(), e), "%+v", tt)
	}

	e := netpol.Egress{Policy: allowlistOnly("a.test", "", ""), Proxy: &netutil.Proxy{URL: "10.2.0.1:3128", NoProxy: "10.1.0.0/16"}}
	_, err := netpol.Compile(baseOptions(), e)
	require.ErrorContains(t, err, "NO_PROXY")
	e.Policy.Posture.Named = netutil.Public
	require.Equal(t, proxy, compileSummary(t, baseOptions(), e), "the name cannot lead into NO_PROXY")
	e.Policy.Posture, e.Proxy.Mode = netutil.AllowlistOnly(), netutil.InsecureProxySendName
	require.Equal(t, proxy, compileSummary(t, baseOptions(), e), "the proxy gets the name, whatever its address")
}

// The Dialer's Connect only records, so nothing is sent.
func TestDirectAddressesAgreeWithTheDialer(t *testing.T) {
	const proxy = "10.2.0.1:3128"
	for _, noProxy := range []string{"", "10.1.0.0/16", "10.1.0.1:80, [fd00::1]:81", "FD00::/64 , 8.8.8.8", "::ffff:10.1.0.1", "::ffff:10.1.0.0/112", ".test", "a.test:81"} {
		e := netpol.Egress{Policy: allowlistOnly("a.test:80-81", "", "0.0.0.0/0, ::/0"), Proxy: &netutil.Proxy{URL: proxy, NoProxy: noProxy}}
		np, err := netpol.Compile(baseOptions(), e)
		require.NoError(t, err)
		var dialed string
		d, err := netutil.NewDialer(e.Policy, &netutil.Options{Proxy: e.Proxy, Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			dialed = address
			return nil, errors.New("recorded")
		}})
		require.NoError(t, err)

		for _, addr := range addrs("10.1.0.1 10.1.0.2 10.3.0.1 8.8.8.8 fd00::1 fd01::1 169.254.20.10 fe80::1") {
			for _, port := range []uint16{80, 81} {
				target := netip.AddrPortFrom(addr, port)
				_, err := d.DialAddrs(t.Context(), "tcp", "a.test", []netip.AddrPort{target})
				require.ErrorContains(t, err, "recorded")
				require.Equal(t, dialed != proxy, newFirewall(t, np).permits(corev1.ProtocolTCP, target), "NO_PROXY=%s, %s", noProxy, target)
			}
		}
	}
}

func TestProxyFromEnvironment(t *testing.T) {
	for _, tt := range []struct{ http, https, noProxy, want string }{
		{"10.2.0.1:80", "10.2.0.2:443", "", "10.2.0.1/32 on TCP/80 | 10.2.0.2/32 on TCP/443"},
		{"10.2.0.1:80", "10.2.0.2:443", "a.test", "lacks [a.test]"},
		{"", "10.2.0.2:443", "", "lacks [a.test]"},
		{"", "", "", "lacks [a.test]"},
	} {
		for name, value := range map[string]string{"HTTP_PROXY": tt.http, "HTTPS_PROXY": tt.https, "NO_PROXY": tt.noProxy} {
			t.Setenv(strings.ToLower(name), "")
			t.Setenv(name, value)
		}
		e := netpol.Egress{Policy: allowlistOnly("a.test", "", ""), Proxy: &netutil.Proxy{FromEnvironment: true}}
		require.Equal(t, tt.want, compileSummary(t, baseOptions(), e), "%+v", tt)
	}
}
