package clients

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/netutiltest"
)

// The target is at 10.0.0.1, since Via refuses loopback. Only the proxy is asked
// for that address, and it takes every host for 127.0.0.1.
func TestATenantsProxyBehindTheAdmins(t *testing.T) {
	for _, scheme := range []string{"http", "https", "socks5"} {
		t.Run(scheme, func(t *testing.T) {
			ca := testcert.NewCA(t)
			_, plain, unlisted := apps(t, nil)
			_, secure, _ := apps(t, ca)
			at := func(l *countingListener) string { return fmt.Sprint("app.test:", port(l)) }
			var admins, tenants proxy
			tenantsAddr := tenants.start(t, scheme, ca)
			_, tenantsPort, err := net.SplitHostPort(tenantsAddr)
			require.NoError(t, err)
			var dns netutiltest.Resolver
			dns.Set("app.test", "10.0.0.1")
			dns.Set("proxy.test", "10.0.0.2")

			dialer, err := netutil.NewDialer(netutil.Policy{
				Posture: netutil.AllowlistOnly(),
				Allow:   allowlist.MustParse(at(plain) + "," + at(secure) + ",proxy.test"),
			}, &netutil.Options{
				Resolver: &dns,
				Proxy:    &netutil.Proxy{URL: "http://user:secret@" + admins.start(t, "http", nil)},
				Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
					assert.True(t, strings.HasPrefix(address, "127.0.0.1:"), "%s was dialed directly", address)
					return dialLoopback(ctx, network, address)
				},
			})
			require.NoError(t, err)
			proxyTLS := ca.ClientConfig()
			proxyTLS.ServerName = "127.0.0.1"
			via, err := dialer.Via(scheme+"://user:secret@proxy.test:"+tenantsPort, proxyTLS)
			require.NoError(t, err)

			client := via.Client(&netutil.ClientOptions{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig(), ForceAttemptHTTP2: true}})
			defer client.CloseIdleConnections()
			requireBody(t, client, "http://"+at(plain), "HTTP/1.1")
			requireBody(t, client, "https://"+at(secure), "HTTP/2.0")
			requireEcho(t, via, "wss://"+at(secure), ca.ClientConfig())
			requireDenied(t, client, "http://"+at(unlisted))
			unlisted.requireUntouched(t)
			require.Equal(t, []string{"10.0.0.2"}, admins.askedFor())
			require.Equal(t, []string{"10.0.0.1"}, tenants.askedFor())

			require.NoError(t, dialer.SetPolicy(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("app.test")}))
			requireDenied(t, client, "https://"+at(secure))
		})
	}
}
