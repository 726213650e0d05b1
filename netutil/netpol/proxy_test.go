package netpol_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netpol"
)

func TestProxy(t *testing.T) {
	const proxy = "10.2.0.1/32 on TCP/3128"
	for _, tt := range []struct{ url, noProxy, allow, want string }{
		{"http://user:secret@10.2.0.1:3128", "", "a.test, *.b.test", proxy},
		{"socks5://[fd00::1]", "", "", "fd00::1/128 on TCP/1080"},
		{"localhost:3128", "", "a.test", ""},
		{"127.0.0.1:3128", "", "a.test", ""},
		{"gnb.ran.svc:8001", "", "", "ran/app=gnb on TCP/control"},
		{"10.96.0.7:9090", "", "", "ran/app=gnb on TCP/9090"},
		{"https://proxy.test", "", "", "lacks [proxy.test:443]"},
		{"10.96.0.99:3128", "", "", "lacks [10.96.0.99:3128]"},

		{"10.2.0.1:3128", "test, 10.0.0.0/8", "a.test, a.example", "lacks [a.test]"},
		{"10.2.0.1:3128", ".a.test", "a.test, b.a.test", "lacks [b.a.test]"},
		{"10.2.0.1:3128", "c.b.test:443", "*.b.test:80, *.b.test:443", "lacks [*.b.test:443]"},
		{"10.2.0.1:3128", "x, *", "a.test", "lacks [a.test]"},
	} {
		// Deny does not apply to the proxy, here as in the Dialer.
		e := netpol.Egress{Policy: listed(tt.allow, "10.2.0.1, gnb.ran.svc", ""), Proxy: &netutil.Proxy{URL: tt.url, NoProxy: tt.noProxy}}
		require.Equal(t, tt.want, outcome(t, cluster(), e), "%+v", tt)
	}

	_, err := netpol.Compile(bare(), netpol.Egress{Proxy: &netutil.Proxy{URL: "ftp://user:secret@10.2.0.1"}})
	require.ErrorContains(t, err, "scheme")
	require.NotContains(t, err.Error(), "secret")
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
		e := netpol.Egress{Policy: listed("a.test", "", ""), Proxy: &netutil.Proxy{FromEnvironment: true}}
		require.Equal(t, tt.want, outcome(t, bare(), e), "%+v", tt)
	}
}
